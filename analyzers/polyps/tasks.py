"""How the models that find polyps and predict their histology are trained and evaluated."""

from collections.abc import Sequence

import numpy as np

from analyzers.datasets.manifest import Example
from analyzers.datasets.picking import Picking
from analyzers.frames.candidates import CandidateFrame
from analyzers.media.frames import Mask, resize_mask
from analyzers.models.folder import Model
from analyzers.polyps import histology_recipe, lesion_recipe
from analyzers.polyps.declaration import LESION
from analyzers.polyps.patch_method import NOT_HISTOLOGY
from analyzers.polyps.patch_recipes import WITH_HEAD, WITH_RESNET
from analyzers.validation.questions import Question
from analyzers.validation.serving import Answer, Case
from analyzers.validation.tasks import Task, among_classes


def _has_polyp(case: Case) -> Answer:
    found = case.analyzed([LESION.analyzer]).findings
    if found.examination == "other":
        return Answer(None)
    return Answer("polyp", {"polyp": 1}) if LESION.among(found.findings) else Answer("none")


def _histology(case: Case) -> Answer:
    analysis = case.analyzed([LESION.analyzer], with_masks=True)
    lesions = LESION.among(analysis.findings.findings)
    return Answer.of(max(lesions, key=lambda lesion: len(lesion.evidence), default=None), analysis)


def _histology_questions(model: Model, examples: Sequence[Example], answers: Sequence[Answer]) -> list[Question]:
    named = {name.lower() for name in model.card.classes if name not in NOT_HISTOLOGY}
    return among_classes(sorted(named | {example.label for example in examples}))(model, examples, answers)


def _largest_polyp(candidate: CandidateFrame) -> Mask | None:
    """Its mask over the whole frame."""
    if not candidate.polyps:
        return None
    (left, top, width, height), whole = candidate.mucosa.box, np.zeros(candidate.picture.shape[:2], bool)
    whole[top : top + height, left : left + width] = resize_mask(candidate.polyps[0].mask, width, height)
    return whole


TASKS = {
    "lesions": Task(lesion_recipe.RECIPE.labels, _has_polyp, among_classes(("none", "polyp"), is_probability=False)),
    "histology": Task(histology_recipe.LABELS, _histology, _histology_questions, Picking(mask_finder=_largest_polyp)),
}
RECIPES = {
    "lesions": {"default": lesion_recipe.RECIPE},
    "histology": {"default": histology_recipe.RECIPE, "patches": WITH_HEAD, "patches-resnet": WITH_RESNET},
}
