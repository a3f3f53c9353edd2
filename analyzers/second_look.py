"""A window is graded on its first good frame. One that may decide a segment's grade is searched for its best."""

from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from analyzers.findings import Site
from analyzers.mayo_rules import RUN_LENGTH
from analyzers.samples import Sample

_MAY_RISE, _MAY_FALL = 0.15, 0.35
"""How far a better frame usually moves a probability. A hasty pick errs more often upwards."""

Measures = dict[str, Any]
"""By the analyzer's name."""


@dataclass
class Examined:
    sample: Sample
    measures: Measures
    look_again: Callable[[], "Examined"] | None = None
    """Holds the window's frames, so it is dropped as soon as it cannot be needed."""


class SecondLook:
    """Follows the windows of one video in order, and corrects them in place."""

    def __init__(self) -> None:
        self._run: deque[Examined] = deque()
        self._site, self._is_short = Site.UNKNOWN, True
        self._reached: dict[Site, int] = defaultdict(int)
        """The grade that each segment surely has. Only a higher one can change it."""

    def follow(self, window: Examined) -> None:
        if window.sample.site != self._site:
            self.end_segment()
            self._site = window.sample.site
        self._run.append(window)
        if len(self._run) == RUN_LENGTH:
            self._settle()
            self._run.popleft().look_again, self._is_short = None, False

    def end_segment(self) -> None:
        if self._run and self._is_short:
            self._settle()
        while self._run:
            self._run.pop().look_again = None
        self._is_short = True

    def _settle(self) -> None:
        while (window := self._most_doubtful()) and window.look_again:
            better = window.look_again()
            window.sample, window.measures, window.look_again = better.sample, better.measures, None

    def _most_doubtful(self) -> Examined | None:
        at_least = np.array([window.measures["mayo"].at_least for window in self._run])
        is_hasty = np.array([[window.look_again is not None] for window in self._run])
        lowest, highest = at_least - _MAY_FALL * is_hasty, at_least + _MAY_RISE * is_hasty
        grade = max(self._reached[self._site], int((np.median(lowest, axis=0) > 0.5).sum()))
        if len(self._run) == RUN_LENGTH:
            self._reached[self._site] = grade
        if grade == at_least.shape[1] or np.median(highest[:, grade]) <= 0.5:
            return None
        # The window that supports the likelier outcome most, as it ends the doubt soonest.
        sign = 1 if np.median(at_least[:, grade]) > 0.5 else -1
        straddles = (lowest[:, grade] <= 0.5) & (highest[:, grade] > 0.5)
        hasty = np.flatnonzero(is_hasty).tolist()
        return self._run[max(hasty, key=lambda index: (straddles[index], sign * at_least[index, grade]))]
