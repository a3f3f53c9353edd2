"""Bowel preparation at colonoscopy: how much stool hides, and an estimate of the Boston score."""
