"""What every analyzer shares: the choice of frames, their examination and segment, and evidence pictures."""
