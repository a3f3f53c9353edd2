"""The care of a node: accounts, backup, retention, export, installed models, checks and monitoring."""
