"""`hilum serve`: a store of films, a DICOM node, and the web app over them."""
