"""Findings and a study's context in; an SR, an ORU and plain words out. Pure functions."""
