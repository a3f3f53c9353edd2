"""The product beside its baselines, in one run: python -m benchmarks [NAME...]."""
