"""The one encoder pass that every head reads."""

from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from analyzers.media.frames import Picture
from analyzers.models.pretrained import ENCODER_SHA256
from analyzers.models.runtime import Compiled, Floats, compile_network
from analyzers.models.shapes import WIDTH
from analyzers.utilities.lazy import lazy

if TYPE_CHECKING:
    from torch import nn


class Encoding:
    """The tokens of a square picture whose side is a multiple of 14, each stage computed when first asked for."""

    def __init__(self, picture: Picture) -> None:
        self.shared = _trunk(len(picture))(picture)

    @classmethod
    def of_tokens(cls, shared: Floats) -> "Encoding":
        """The encoding whose first stage was computed earlier."""
        encoding = cls.__new__(cls)
        encoding.shared = shared
        return encoding

    @lazy
    def final(self) -> Floats:
        return _tail(len(self.shared))(self.shared)

    @property
    def patches(self) -> Floats:
        """Each patch's final token beside the trunk's, which still knows colour and focus."""
        return np.hstack([self.final[1:], self.shared[1:]])

    @lazy
    def summary(self) -> Floats:
        return np.concatenate([self.final[0], self.patches.mean(axis=0)])


def mirror(square: NDArray[Any]) -> NDArray[Any]:
    """The picture mirrored about the diagonal.

    Mucosa has no up or down, so this gives a second opinion on the same frame.
    """
    return square.transpose(1, 0, 2)


@cache
def _trunk(side: int) -> Compiled:
    def build() -> "nn.Module":
        from analyzers.models.networks import Trunk

        return Trunk(side)

    return compile_network(build, (side, side, 3), f"trunk {ENCODER_SHA256}")


@cache
def _tail(tokens: int) -> Compiled:
    def build() -> "nn.Module":
        from analyzers.models.networks import Tail

        return Tail()

    return compile_network(build, (tokens, WIDTH), f"tail {ENCODER_SHA256}")
