"""Model folders, the shared encoder and the inference runtime."""
