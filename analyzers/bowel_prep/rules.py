"""From the hidden share of single views to the Boston estimate of a stretch of colon."""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit

from analyzers.bowel_prep.declaration import ADEQUATE, POOR
from analyzers.findings import Site
from analyzers.models.folder import Weights

SURE = 0.8
"""The least probability at which an estimate is given."""
_CLEANER_VIEWS = 0.3
_TELLING_SHARE = 0.2


def tells_of_preparation(share: float, shows_mucosa: bool) -> bool:
    """Whether a view counts. A blurred or dyed one that shows no stool says nothing, and must not pass for clean."""
    return shows_mucosa or share >= _TELLING_SHARE


def cleaner_view(shares: Sequence[float]) -> int:
    """The position of the view that speaks for a stretch. Boston is scored after washing, so it is a cleaner one."""
    return int(np.argsort(shares, kind="stable")[int(_CLEANER_VIEWS * len(shares))])


def withdrawal_start(sites: Sequence[Site]) -> int | None:
    """The position at which the scope reaches the cecum or the ileum, if any view is named so."""
    return next((index for index, site in enumerate(sites) if site in (Site.CECUM, Site.ILEUM)), None)


def as_feature(share: float) -> float:
    return float(logit(0.01 + 0.98 * share))


def probability_of_poor(weights: Weights, share: float) -> float:
    return float(expit(weights["weight"][0] * as_feature(share) + weights["bias"][0]))


def estimate_from(probability: float) -> str | None:
    return POOR if probability >= SURE else ADEQUATE if probability <= 1 - SURE else None
