"""A manifest of labelled pictures in; a model folder with out-of-fold figures out."""
