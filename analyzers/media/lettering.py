"""Where a picture may show letters. The text detector passes over small and blurred ones, which a person can read."""

from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np
from safetensors.numpy import load_file
from scipy.special import expit

from analyzers.media.frames import Picture, resize
from analyzers.media.ocr import SEARCH_SIDE
from analyzers.models.pretrained import sha256_of
from analyzers.models.runtime import Floats, compile_network, when_first_called

if TYPE_CHECKING:
    from torch import nn

WEIGHTS = Path(__file__).parents[1] / "models/lettering.safetensors"


def lettering_in(picture: Picture) -> Floats:
    """The likelihood at each pixel of the picture, stretched to a square of SEARCH_SIDE."""
    cells = expit(_logits(resize(picture, SEARCH_SIDE, SEARCH_SIDE)))
    along_the_line = cv2.blur(cells, (3, 1))  # One cell alone is a glint.
    return np.asarray(cv2.resize(along_the_line, (SEARCH_SIDE, SEARCH_SIDE)), np.float32)


def _network() -> "nn.Module":
    from analyzers.models.lettering_network import LetteringNet
    from analyzers.models.networks import with_weights

    return with_weights(LetteringNet(), load_file(WEIGHTS))


_logits = when_first_called(lambda: compile_network(_network, (SEARCH_SIDE, SEARCH_SIDE, 3), sha256_of(WEIGHTS)))
