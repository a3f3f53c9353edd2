"""The shared encoder's dimensions, for code that should not import torch to learn them."""

INPUT_SIDE = 224
PATCH_SIDE = 14
GRID = INPUT_SIDE // PATCH_SIDE
TOKENS = 1 + GRID * GRID
WIDTH = 384
SHARED_BLOCKS = 8
IMAGENET_LEVELS = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
"""The mean and the deviation of red, green and blue."""
