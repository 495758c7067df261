"""The network, the loop and export. The only package that imports torch."""
