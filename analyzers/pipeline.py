"""A study's files in, its findings out. `analyze` and `serve` both come through here."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from analyzers import examination
from analyzers.errors import MediaError
from analyzers.evidence import Gallery
from analyzers.findings import Finding, Problem, Site, StudyFindings
from analyzers.looks import Look
from analyzers.mayo import Mayo
from analyzers.media.frames import Frame
from analyzers.media.header import frame_count, is_synthetic, number_in
from analyzers.media.sources import Source
from analyzers.media.windows import windows
from analyzers.models.folder import ModelChoice
from analyzers.progress import Progress, no_progress
from analyzers.readability import best_look, readable_share
from analyzers.request import Analysis, Request
from analyzers.samples import Analyzer, Sample, Study


class Pipeline:
    """Loads and compiles the models once, for any number of studies."""

    def __init__(self, choice: ModelChoice) -> None:
        self.models = choice.load()
        self.analyzers: list[Analyzer[Any]] = [Mayo(self.models)]

    def warm_up(self) -> None:
        """Compile the shared networks now, so that the first study does not wait for it."""
        best_look([Look("", Frame(1, None, lambda: np.zeros((64, 64, 3), np.uint8)), self.models)])

    def analyze(self, request: Request, progress: Progress = no_progress) -> Analysis:
        return _Run(self, request, progress).analysis()


class _Run:
    def __init__(self, pipeline: Pipeline, request: Request, progress: Progress) -> None:
        self._models = pipeline.models
        wanted = request.analyzers
        self._analyzers = [analyzer for analyzer in pipeline.analyzers if wanted is None or analyzer.name in wanted]
        self._request, self._progress = request, progress
        self._problems = list(request.problems)
        self._measured: dict[str, list[tuple[Sample, Any]]] = {analyzer.name: [] for analyzer in self._analyzers}
        self._frames_in_all = sum(frame_count(source.header) for source in request.sources)
        self._frames_done = 0

    def analysis(self) -> Analysis:
        samples = [sample for recording in self._recordings() for sample in self._sample(recording)]
        study = Study(examination.examination_of(samples), samples, Gallery())
        findings = self._findings(study)
        used = {"examination", "readability", "view", *(finding.model for finding in findings)}
        result = StudyFindings(
            study_instance_uid=self._request.study_instance_uid,
            examination=study.examination,
            findings=findings,
            problems=self._problems,
            models=[model.identity for task, model in self._models.items() if task in used],
            synthetic=any(is_synthetic(source.header) for source in self._request.sources),
        )
        return Analysis(result, study.gallery.pictures)

    def _recordings(self) -> list[list[Source]]:
        """Each video alone, and all stills together, in the order in which they were taken."""
        stills: list[Source] = []
        videos: list[Source] = []
        for source in sorted(self._request.sources, key=_acquisition_order):
            if examination.may_be_endoscopy(source.header):
                try:
                    (videos if source.is_video() else stills).append(source)
                except MediaError as error:
                    self._problems.append(Problem(sop_instance_uid=source.uid, reason=str(error)))
        return [[video] for video in videos] + [stills]

    def _sample(self, recording: Sequence[Source]) -> list[Sample]:
        samples = []
        for source in recording:
            try:
                for candidates in self._windows(source):
                    samples.append(self._measure(candidates))
            except MediaError as error:
                self._problems.append(Problem(sop_instance_uid=source.uid, reason=str(error)))
            self._frames_done += frame_count(source.header)
        examination.settle(samples, (source.header for source in recording), self._request.examination)
        return samples

    def _windows(self, source: Source) -> Iterator[list[Look]]:
        for window in windows(source.frames()):
            self._progress("Analyzing", min(1, (self._frames_done + window[0].number - 1) / self._frames_in_all))
            yield [Look(source.uid, frame, self._models) for frame in window]

    def _measure(self, candidates: Sequence[Look]) -> Sample:
        best = best_look(candidates)
        sample = Sample(best.shot, best.is_readable, best.view, best.examination)
        for analyzer in self._analyzers if sample.readable else ():
            if (measure := analyzer.measure(best, candidates)) is not None:
                self._measured[analyzer.name].append((sample, measure))
        return sample

    def _findings(self, study: Study) -> list[Finding]:
        if self._problems and not study.samples:
            reason = "no object of the study could be read"
            return [Finding(analyzer="mayo", name="subscore", site=Site.OVERALL, value=None, reason=reason)]
        findings = []
        for analyzer in self._analyzers:
            measured = [pair for pair in self._measured[analyzer.name] if pair[0].examination in analyzer.examinations]
            findings += analyzer.conclude(measured, study)
        return findings + (readable_share(study.samples) if study.examination != "other" else [])


def _acquisition_order(source: Source) -> tuple[float, float, str]:
    return number_in(source.header, "SeriesNumber"), number_in(source.header, "InstanceNumber"), source.uid
