"""A window is graded on its first good frame. One that may decide a segment's grade is searched for its best."""

from collections import defaultdict, deque
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from analyzers.findings import RUN_LENGTH, Examination, Site
from analyzers.frames.analyzer import Examined

_MARGIN, _LONE_MARGIN = 0.1, 0.35
"""How far a better frame may move a probability past those of its run, and of a run too short to tell."""
_MOST_HELD = 8
"""The most windows that wait with their frames. A worse run further on may yet make their search needless."""


class _Run:
    """Windows in a row. The view changes within a window, so a hasty one may turn out like any other of them."""

    def __init__(self, windows: Sequence[Examined]) -> None:
        self.windows, self.is_whole = list(windows), len(windows) == RUN_LENGTH
        self._margin = _MARGIN if self.is_whole else _LONE_MARGIN

    @property
    def _at_least(self) -> NDArray[np.float64]:
        return np.array([window.measures["mayo"].at_least for window in self.windows])

    @property
    def expected(self) -> float:
        return float(np.median(self._at_least, axis=0).sum())

    @property
    def lowest_grade(self) -> int:
        return self._grade_if_hasty_ones_were(self._at_least.min(axis=0) - self._margin)

    @property
    def highest_grade(self) -> int:
        return self._grade_if_hasty_ones_were(self._at_least.max(axis=0) + self._margin)

    def _grade_if_hasty_ones_were(self, at_least: NDArray[np.float64]) -> int:
        is_hasty = np.array([[window.look_again is not None] for window in self.windows])
        return int((np.median(np.where(is_hasty, at_least, self._at_least), axis=0) > 0.5).sum())

    def most_telling(self, above_grade: int) -> Examined:
        """The hasty window that supports the likelier outcome most, as it ends the doubt soonest."""
        likely = int((np.median(self._at_least, axis=0) > 0.5).sum())
        support = self._at_least[:, max(likely - 1, above_grade)] * (1 if likely > above_grade else -1)
        hasty = [index for index, window in enumerate(self.windows) if window.look_again]
        return self.windows[max(hasty, key=lambda index: float(support[index]))]


class SecondLook:
    """A search that follows the windows of one video in order, and corrects them in place."""

    def __init__(self, declared: Examination | None = None) -> None:
        self._declared = declared
        self._site = Site.UNKNOWN
        self._latest: deque[Examined] = deque(maxlen=RUN_LENGTH)
        self._doubtful: list[_Run] = []
        self._held: set[Examined] = set()
        self._reached: dict[Site, int] = defaultdict(int)
        """The grade that each segment surely has. Only a higher one can change it."""

    def wants(self, window: Examined) -> bool:
        is_stomach = window.sample.examination_probabilities.get("gastroscopy", 0) > 0.5
        return (self._declared == "colonoscopy" or not is_stomach) and window.sample.site != Site.ILEUM

    def follow(self, window: Examined) -> None:
        if window.sample.site != self._site:
            self.end_segment()
            self._site = window.sample.site
        self._latest.append(window)
        self._held.add(window)
        if len(self._latest) == RUN_LENGTH:
            self._doubtful.append(_Run(self._latest))
        self._settle(_MOST_HELD)

    def end_segment(self) -> None:
        if 0 < len(self._latest) < RUN_LENGTH:
            self._doubtful.append(_Run(self._latest))
        self._latest.clear()
        self._settle(0)

    def _settle(self, most_held: int) -> None:
        self._drop_settled()
        while self._doubtful and len(self._held) > most_held:
            window = max(self._doubtful, key=lambda run: run.expected).most_telling(self._reached[self._site])
            assert window.look_again
            better = window.look_again()
            window.sample, window.measures, window.look_again = better.sample, better.measures, None
            self._drop_settled()

    def _drop_settled(self) -> None:
        """Drop the runs that can no longer change the grade, and the frames that only they needed."""
        sure = [run.lowest_grade for run in self._doubtful if run.is_whole]
        reached = self._reached[self._site] = max([self._reached[self._site], *sure])
        self._doubtful = [run for run in self._doubtful if run.highest_grade > max(reached, run.lowest_grade)]
        unfinished = list(self._latest)[1 - RUN_LENGTH :]
        needed = {*unfinished, *(window for run in self._doubtful for window in run.windows)}
        for window in self._held - needed:
            window.look_again = None
        self._held = {window for window in self._held if window.look_again}
