"""Suggested ICD-10 codes."""
