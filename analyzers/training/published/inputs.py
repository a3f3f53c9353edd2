"""What the networks of the published recipes are shown."""

from collections.abc import Callable, Sequence

import numpy as np

from analyzers.datasets.manifest import Example
from analyzers.media.frames import Picture
from analyzers.models.published import equalized
from analyzers.training.features import Workspace


def mucosa_inputs(
    examples: Sequence[Example], workspace: Workspace, side: int, *, clahe: bool
) -> Callable[[int], Picture]:
    views = workspace.features(examples, f"mucosa-{side}", lambda mucosa, *_: [mucosa.model_input(side)])

    def load(row: int) -> Picture:
        picture = views[row][0].astype(np.uint8)
        return equalized(picture) if clahe else picture

    return load


MUCOSA = "The field of view with borders, insets and text blacked out, stretched to a square of `side` pixels"
SHIPPED = (
    " Each fold is tested on a network that the next fold stopped and the others trained. The one that did best on "
    "its tuning fold is kept."
)
