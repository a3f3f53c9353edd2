"""Labelled material: manifests, the frames that inherit their labels, and signed studies."""
