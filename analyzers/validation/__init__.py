"""How well a model answers: in cross-validation, or on a manifest through the path that serves patients."""
