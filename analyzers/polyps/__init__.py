"""Polyps, and their predicted histology."""
