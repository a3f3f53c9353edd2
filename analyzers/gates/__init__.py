"""The three models that decide whether a frame may be graded, and the readable share of a video."""
