"""A study's identity, release and signature, and what an operator can do to it."""
