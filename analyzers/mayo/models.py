"""The kinds of Mayo model, behind one call."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from scipy.special import softmax

from analyzers.frames.candidates import CandidateFrame
from analyzers.frames.evidence import Capture, positive_share
from analyzers.media.frames import resize
from analyzers.models import published
from analyzers.models.encoder import Encoding, mirror
from analyzers.models.folder import Model
from analyzers.models.heads import ordered_probabilities, patch_scorer, within_classes
from analyzers.models.runtime import Floats
from analyzers.models.shapes import GRID

GRADES = ("0", "1", "2", "3")
_explaining = threading.Lock()


@dataclass(frozen=True)
class Graded:
    at_least: tuple[float, ...]
    heatmap: Callable[[Capture, int], Floats]
    """The heatmap for this frame's capture and a grade."""


def mayo_grader(model: Model) -> Callable[[CandidateFrame, Floats], Graded]:
    """A function of a frame, and of the share of each of its patches that must not count."""

    def graded(at_least: Floats, heatmap: Callable[[Capture, int], Floats]) -> Graded:
        return Graded(tuple(within_classes(at_least, GRADES, model.card.classes).tolist()), heatmap)

    def from_cells(logits: Floats, covered: Floats) -> Graded:
        counts = 1 - cv2.resize(covered.reshape(GRID, GRID), logits.shape[:2], interpolation=cv2.INTER_AREA)
        at_least = ordered_probabilities(np.average(logits, axis=(0, 1), weights=counts + 1e-6).astype(np.float32))
        # Where the cells speak for this grade or worse; for grade 0, where they speak for any inflammation.
        return graded(at_least, lambda _, grade: counts * positive_share(logits[..., max(grade, 1) - 1]))

    if model.card.recipe == "default":
        score = patch_scorer(model)

        def by_tuned_tail(candidate: CandidateFrame, covered: Floats) -> Graded:
            plain = score(candidate.encoding.shared).reshape(GRID, GRID, -1)
            if candidate.is_hasty:  # The choice of frame moves the score more than a second opinion on it would.
                return from_cells(plain, covered)
            mirrored = score(Encoding(mirror(candidate.model_input)).shared).reshape(GRID, GRID, -1)
            return from_cells((plain + mirror(mirrored)) / 2, covered)

        return by_tuned_tail
    network, side = published.compile_published(model), published.side_of(model)

    def by_weak_labels(candidate: CandidateFrame, covered: Floats) -> Graded:
        return from_cells(published.as_square(network(candidate.mucosa.model_input(side))), covered)

    if model.card.recipe == "weak-labels":
        return by_weak_labels
    heatmap = _relevance_of(model)

    def by_uc_former(candidate: CandidateFrame, covered: Floats) -> Graded:
        logits = network(published.equalized(candidate.mucosa.model_input(side)))[0, : len(GRADES)]
        return graded(published.at_least_from(softmax(logits)), heatmap)

    return by_uc_former


def _relevance_of(model: Model) -> Callable[[Capture, int], Floats]:
    """The heatmap of a UC-former. It needs gradients, and so torch, but only for the few frames that are cited."""
    network, side = cache(lambda: published.build_network(model)), published.side_of(model)

    def heatmap(capture: Capture, grade: int) -> Floats:
        import torch

        from analyzers.models.published_networks import UcFormer

        picture = torch.tensor(published.equalized(resize(capture.picture(), side, side))).float()
        with _explaining:
            former = network()
            assert isinstance(former, UcFormer)
            relevance = published.as_square(former.relevance(picture, grade).numpy())
        return np.asarray(relevance / max(float(np.quantile(relevance, 0.98)), 1e-9), np.float32)

    return heatmap
