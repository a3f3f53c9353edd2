"""A study's files in, its findings out. `analyze` and `serve` both come through here."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from analyzers import examination
from analyzers.cleansing import Cleansing
from analyzers.diagnosis import Diagnosis
from analyzers.errors import MediaError
from analyzers.findings import Finding, StudyFindings
from analyzers.histology import Histology
from analyzers.looks import Look
from analyzers.mayo import Mayo
from analyzers.media.frames import Frame
from analyzers.media.header import frame_count, is_synthetic, number_in
from analyzers.media.pictures import read_mask
from analyzers.media.sources import Source
from analyzers.media.windows import windows
from analyzers.models.folder import ModelChoice
from analyzers.progress import Progress, no_progress
from analyzers.readability import best_look, readable_share
from analyzers.request import Analysis, Request
from analyzers.samples import Analyzer, Recording, Sample, Study
from analyzers.segments import SegmentFinder
from analyzers.vocabulary import Vocabulary


class Pipeline:
    """Loads and compiles the models once, for any number of studies."""

    def __init__(self, choice: ModelChoice) -> None:
        self.models = models = choice.load()
        # Diagnosis comes after the analyzers that it checks itself against.
        self.analyzers: list[Analyzer[Any]] = [Mayo(models), Histology(models), Cleansing(models), Diagnosis(models)]

    def warm_up(self) -> None:
        """Compile the shared networks now, so that the first study does not wait for it."""
        best_look([Look("", Frame(1, None, lambda: np.zeros((64, 64, 3), np.uint8)), self.models)])

    def analyze(self, request: Request, progress: Progress = no_progress) -> Analysis:
        return _Run(self, request, progress).analysis()


class _Run:
    def __init__(self, pipeline: Pipeline, request: Request, progress: Progress) -> None:
        self._models, self._request = pipeline.models, request
        wanted = request.analyzers
        self._analyzers = [analyzer for analyzer in pipeline.analyzers if wanted is None or analyzer.name in wanted]
        self._study = Study(request.annotations, progress, list(request.problems))
        self._vocabulary = Vocabulary(request.segment_names)
        self._measured: dict[str, list[tuple[Sample, Any]]] = {analyzer.name: [] for analyzer in self._analyzers}
        self._frames_in_all = sum(frame_count(source.header) for source in request.sources)
        self._frames_done = 0

    def analysis(self) -> Analysis:
        study = self._study
        study.recordings = [self._recording(sources) for sources in self._recordings()]
        findings = self._findings()
        used = {"examination", "readability", "view", *(finding.model for finding in findings)}
        used |= {"lesions"} if "histology" in used else set()
        result = StudyFindings(
            study_instance_uid=self._request.study_instance_uid,
            examination=study.examination,
            findings=findings,
            notes=study.notes,
            problems=study.problems,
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
                    self._study.report_problem(source.uid, error)
        if self._study.annotations.segments and len(videos) != 1:
            self._study.notes.append(f"The list of segment times was not used: it needs one video, not {len(videos)}.")
            self._study.annotations = self._study.annotations.model_copy(update={"segments": []})
        return [[video] for video in videos] + [stills]

    def _recording(self, sources: Sequence[Source]) -> Recording:
        samples, declared = [], self._request.examination
        headers = [source.header for source in sources]
        for sample in (sample for source in sources for sample in self._samples(source)):
            samples.append(sample)
            if examination.is_plainly_capsule(samples, declared):
                break
        examination.settle(samples, headers, declared)
        return Recording(sources, samples)

    def _samples(self, source: Source) -> Iterator[Sample]:
        segments = SegmentFinder(source.header, self._vocabulary, self._study.annotations.segments)
        try:
            mask = read_mask(path) if (path := self._request.masks.get(source.uid)) else None
            for window in windows(source.frames()):
                done = self._frames_done + window[0].number - 1
                self._study.progress("Analyzing", min(1, done / self._frames_in_all))
                yield self._sample([Look(source.uid, frame, self._models, mask) for frame in window], segments)
        except MediaError as error:
            self._study.report_problem(source.uid, error)
        self._frames_done += frame_count(source.header)

    def _sample(self, candidates: Sequence[Look], segments: SegmentFinder) -> Sample:
        best = best_look(candidates)
        sample = Sample(best.shot, best.is_readable, best.view, best.examination)
        if best.is_capsule and self._request.examination in (None, "capsule"):
            analyzers = [analyzer for analyzer in self._analyzers if "capsule" in analyzer.examinations]
        else:
            analyzers = self._analyzers
            sample.site, sample.site_origin = segments.site_of(best)
        if best.given_mask is not None and not sample.readable:
            self._study.notes.append(
                f"The mask for object {best.sop_instance_uid} was not used: the picture is unreadable."
            )
        for analyzer in analyzers if sample.readable else ():
            if (measure := analyzer.measure(best, candidates)) is not None:
                self._measured[analyzer.name].append((sample, measure))
        return sample

    def _findings(self) -> list[Finding]:
        study = self._study
        for analyzer in self._analyzers:
            measured = [pair for pair in self._measured[analyzer.name] if pair[0].examination in analyzer.examinations]
            study.findings[analyzer.name] = analyzer.conclude(measured, study)
        findings = [finding for concluded in study.findings.values() for finding in concluded]
        if self._request.analyzers is not None:
            study.notes.append(f"A rule of this site chose the analyzers: {', '.join(study.findings) or 'none'}.")
        return findings + (readable_share(study.samples) if study.examination in ("colonoscopy", "gastroscopy") else [])


def _acquisition_order(source: Source) -> tuple[float, float, str]:
    return number_in(source.header, "SeriesNumber"), number_in(source.header, "InstanceNumber"), source.uid
