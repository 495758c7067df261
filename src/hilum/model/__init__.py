"""The model folder: its card, its ONNX graph, and ensembles of several."""
