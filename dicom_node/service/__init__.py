"""The processes of a running node."""
