"""A study's files in, its findings out. `analyze` and `serve` both come through here."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from pydicom import Dataset

from analyzers.catalogue import declarations
from analyzers.continuity import with_distinct_ids
from analyzers.derivation import derive
from analyzers.errors import MediaError
from analyzers.findings import FLEXIBLE_ENDOSCOPIES, Finding, StudyFindings, timeline_name
from analyzers.frames import examination
from analyzers.frames.analyzer import Analyzer, Examined, Measures
from analyzers.frames.candidates import CandidateFrame
from analyzers.frames.copies import distinct, stated_uid
from analyzers.frames.indication import Indication
from analyzers.frames.readability import best_frame, first_good_frame, merit
from analyzers.frames.samples import Recording, Sample, Study
from analyzers.frames.scans import run_scan
from analyzers.frames.segments import SegmentFinder
from analyzers.frames.spot_checks import Place, Spot, spots, window_number
from analyzers.media.frames import Frame
from analyzers.media.header import frame_count, is_synthetic, number_in
from analyzers.media.ocr import recognize
from analyzers.media.pictures import read_mask
from analyzers.media.sources import Source
from analyzers.media.windows import windows
from analyzers.models.folder import ModelChoice
from analyzers.progress import Progress, no_progress
from analyzers.request import Analysis, Request
from analyzers.segment_names import Vocabulary
from analyzers.utilities.parallel import in_parallel, share_one_heap


class Pipeline:
    """The analysis, which loads and compiles the models once, for any number of studies."""

    def __init__(self, choice: ModelChoice) -> None:
        share_one_heap()
        self.models = choice.load()
        self.analyzers: dict[str, Analyzer[Any]] = {
            declared.name: module.ANALYZER(self.models)
            for declared in declarations()
            if (module := declared.module("analysis"))
        }

    def warm_up(self) -> None:
        """Compile the networks now, so that the first study does not wait for it."""
        candidate = CandidateFrame("", Frame(1, None, lambda: np.zeros((64, 96, 3), np.uint8)), self.models)
        merit(candidate)
        recognize(candidate.picture)
        for analyzer in self.analyzers.values():
            analyzer.warm_up(candidate)

    def analyze(self, request: Request, progress: Progress = no_progress) -> Analysis:
        return _Run(self, request, progress).analysis()


@dataclass(frozen=True)
class _Window:
    source: Source
    candidates: list[CandidateFrame]
    place: Place


class _Run:
    def __init__(self, pipeline: Pipeline, request: Request, progress: Progress) -> None:
        self._models, self._request = pipeline.models, request
        wanted = request.analyzers
        self._declared = [one for one in declarations() if wanted is None or one.name in wanted or not one.is_optional]
        self._analyzers = {one.name: pipeline.analyzers[one.name] for one in self._declared}
        self._study = Study(request.annotations, progress, list(request.problems), exhaustive=request.exhaustive)
        self._study.indication = Indication.of(source.header for source in request.sources)
        self._vocabulary = Vocabulary(request.segment_names)
        self._measured: dict[str, list[tuple[Sample, Any]]] = {name: [] for name in self._analyzers}
        self._sources, self._study.notes = distinct(request.sources, progress)
        self._masks = self._unambiguous_masks()
        self._frames_in_all = sum(frame_count(source.header) for source in self._sources)
        self._frames_before: dict[str, int] = {}

    def analysis(self) -> Analysis:
        study = self._study
        recordings = self._recordings()
        in_order = [source for sources in recordings for source in sources]
        counts = accumulate((frame_count(source.header) for source in in_order), initial=0)
        self._frames_before = dict(zip((source.uid for source in in_order), counts, strict=False))
        study.recordings = [self._recording(sources) for sources in recordings]
        # Any other frame may show a face, the room or a page with the patient's name.
        for capture in (sample.capture for sample in study.samples if sample.examination in FLEXIBLE_ENDOSCOPIES):
            study.gallery.keep_for_timeline(capture.sop_instance_uid, capture.frame, capture.jpeg)
        findings = [_with_pictures_marked(finding, study.gallery.timeline_pictures) for finding in self._findings()]
        answered = {finding.analyzer for finding in findings}
        active = [one for one in self._declared if one.name in answered or not one.is_optional]
        used = {task for one in active for task in (*one.tasks, *one.borrowed_tasks)}
        is_silent = not study.problems and not any(one.is_optional for one in active)
        result = StudyFindings(
            study_instance_uid=self._request.study_instance_uid,
            examination=study.examination,
            findings=findings,
            no_analysis_applies=is_silent and study.examination == "gastroscopy",
            notes=study.notes,
            problems=study.problems,
            models=[model.identity for task, model in self._models.items() if task in used],
            synthetic=any(is_synthetic(source.header) for source in self._request.sources),
        )
        cited = {name for finding in findings for seen in finding.evidence for name in (seen.picture, seen.overlay)}
        pictures = {name: jpeg for name, jpeg in study.gallery.pictures.items() if name in cited}
        return Analysis(result, pictures, study.gallery.timeline_pictures)

    def _unambiguous_masks(self) -> dict[str, Path]:
        masks = dict(self._request.masks)
        for source in self._sources:
            if (uid := stated_uid(source)) != source.uid and uid in masks:
                del masks[uid]
                self._study.notes.append(f"The mask for object {uid} was not used: several pictures have that UID.")
        return masks

    def _recordings(self) -> list[list[Source]]:
        """Each video alone, and all stills together, in the order in which they were taken."""
        stills: list[Source] = []
        videos: list[Source] = []
        for source in sorted(self._sources, key=_acquisition_order):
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
        declared = self._request.examination
        found = self._examined(self._windows(sources), until_capsule=True)
        if found and self._is_plainly_capsule(found):
            found |= self._spot_checked(sources, after=max(found))
        examined = [found[place] for place in sorted(found)]
        for one in examined:
            for name, measure in one.measures.items():
                self._measured[name].append((one.sample, measure))
        samples = [one.sample for one in examined]
        examination.settle(samples, [source.header for source in sources], declared)
        self._study.notes += examination.notes_on_capsule(samples, declared)
        return Recording(sources, samples)

    def _examined(self, windows: Iterable[_Window], *, until_capsule: bool = False) -> dict[Place, Examined]:
        segments = SegmentFinder(self._vocabulary, self._study.annotations.segments)
        found: dict[Place, Examined] = {}
        declared = self._request.examination
        searches = {name: search for name, one in self._analyzers.items() if (search := one.window_search(declared))}
        for window, best, measures in in_parallel(partial(self._examine, segments), windows):
            self._show_progress(window.source, window.candidates[0].frame)
            self._report_damage(window)
            if not best:
                continue
            found[window.place] = latest = Examined(self._sample(best, window.source.header, segments), measures)
            for name, search in searches.items():
                if best.is_hasty and name in measures and search.wants(latest):
                    latest.look_again = partial(self._look_again, name, window, best, segments, latest)
                    search.follow(latest)
                    break
            if until_capsule and self._is_plainly_capsule(found):
                break
        for search in searches.values():
            search.end_segment()
        return found

    def _is_plainly_capsule(self, found: dict[Place, Examined]) -> bool:
        latest_first = (one.sample for one in reversed(found.values()))
        return examination.is_plainly_capsule(latest_first, self._request.examination)

    def _spot_checked(self, sources: Sequence[Source], after: Place) -> dict[Place, Examined]:
        """The rest of a capsule recording, by spot checks.

        Where a check meets another examination, all between it and its neighbours is examined in full.
        """
        passed: dict[Place, list[Place]] = {}

        def window_at(spot: Spot) -> _Window:
            passed[spot.place], source = spot.passed, sources[spot.place[0]]
            return _Window(source, [CandidateFrame(source.uid, spot.frame, self._models)], spot.place)

        checks = self._examined(map(window_at, spots(sources, after, self._study.report_problem)))
        wanted: set[Place] = set()
        was_doubtful = False
        for place, before in passed.items():
            check = checks.get(place)
            is_flexible = check and not self._request.examination and examination.is_plainly_flexible(check.sample)
            if is_doubtful := bool(is_flexible or not check):
                wanted.add(place)
            if is_doubtful or was_doubtful:
                wanted.update(before)
            elif check:
                check.sample.weight += len(before)
            was_doubtful = is_doubtful
        return checks | self._examined(self._windows(sources, wanted))

    def _show_progress(self, source: Source, frame: Frame) -> None:
        done = self._frames_before[source.uid] + frame.number - 1
        self._study.progress("Analyzing", min(1, done / self._frames_in_all))

    def _windows(self, sources: Sequence[Source], only: Collection[Place] | None = None) -> Iterator[_Window]:
        for index in range(len(sources)) if only is None else sorted({index for index, _ in only}):
            source, number = sources[index], -1
            frames = source.frames(skim=not self._request.exhaustive)
            if only is not None:
                frames = self._frames_at(source, index, frames, only)
            if self._request.exhaustive and source.is_video():
                frames = in_parallel(partial(self._scored, source), frames)
            try:
                mask = read_mask(path) if (path := self._masks.get(source.uid)) else None
                for window in windows(frames):
                    is_hasty = window[0].seconds is not None and not self._request.exhaustive
                    candidate_frames = [
                        CandidateFrame(source.uid, frame, self._models, mask, is_hasty) for frame in window
                    ]
                    number = max(number + 1, window_number(window[0].number, window[0].seconds))  # Time may run back.
                    yield _Window(source, candidate_frames, (index, number))
            except MediaError as error:
                self._study.report_problem(source.uid, error)

    def _frames_at(
        self, source: Source, index: int, frames: Iterator[Frame], places: Collection[Place]
    ) -> Iterator[Frame]:
        for frame in frames:
            if (index, window_number(frame.number, frame.seconds)) in places:
                yield frame
            elif frame.number % 1000 == 0:  # Or a long way between two places would pass for a hang.
                self._show_progress(source, frame)

    def _scored(self, source: Source, frame: Frame) -> Frame:
        candidate = CandidateFrame(source.uid, frame, self._models)
        return replace(frame, preference=1 + merit(candidate)) if candidate.is_intact() else frame

    def _examine(self, segments: SegmentFinder, window: _Window) -> tuple[_Window, CandidateFrame | None, Measures]:
        """Do all that does not depend on other windows, and so runs on any thread."""
        best = first_good_frame(window.candidates)
        if best and not self._is_capsule(best):
            segments.read_ahead(best)
        return window, best, self._measures(best, window, {}) if best else {}

    def _look_again(
        self, asker: str, window: _Window, hasty: CandidateFrame, segments: SegmentFinder, first: Examined
    ) -> Examined:
        best = best_frame(window.candidates, hasty)
        best.is_hasty = False
        self._report_damage(window)
        kept = {name: measure for name, measure in first.measures.items() if self._analyzers[name].keeps_first_measure}
        if asker not in (measures := self._measures(best, window, kept)):
            return first
        return Examined(self._sample(best, window.source.header, segments), measures)

    def _measures(self, best: CandidateFrame, window: _Window, kept: Measures) -> Measures:
        measures = {
            name: kept.get(name) or analyzer.measure(best, window.candidates)
            for name, analyzer in self._analyzers.items()
            if best.is_readable or analyzer.wants_unreadable_frames
            if "capsule" in analyzer.examinations or not self._is_capsule(best)
        }
        return {name: measure for name, measure in measures.items() if measure is not None}

    def _report_damage(self, window: _Window) -> None:
        for damage in filter(None, (candidate.damage for candidate in window.candidates)):
            self._study.report_problem(window.source.uid, damage)

    def _is_capsule(self, candidate: CandidateFrame) -> bool:
        return candidate.is_capsule and self._request.examination in (None, "capsule")

    def _sample(self, best: CandidateFrame, header: Dataset, segments: SegmentFinder) -> Sample:
        sample = Sample.of(best)
        if not self._is_capsule(best):
            sample.site, sample.site_origin = segments.site_of(best, header)
        if best.given_mask is not None and not sample.readable:
            self._study.notes.append(
                f"The mask for object {best.sop_instance_uid} was not used: the picture is unreadable."
            )
        return sample

    def _findings(self) -> list[Finding]:
        study, observed = self._study, []
        for name, analyzer in self._analyzers.items():
            if scan := analyzer.whole_recording(study):
                run_scan(scan, study)
                study.scans[name] = scan
            measured = [pair for pair in self._measured[name] if pair[0].examination in analyzer.examinations]
            observed += analyzer.conclude(measured, study)
        if self._request.analyzers is not None:
            chosen = ", ".join(one.name for one in self._declared if one.is_optional)
            study.notes.append(f"A rule of this site chose the analyzers: {chosen or 'none'}.")
        return derive(with_distinct_ids(observed), {}, self._analyzers)


def _with_pictures_marked(finding: Finding, kept: Collection[str]) -> Finding:
    timeline = [
        point.model_copy(update={"has_picture": timeline_name(point.sop_instance_uid, point.frame) in kept})
        for point in finding.timeline
    ]
    return finding.model_copy(update={"timeline": timeline})


def _acquisition_order(source: Source) -> tuple[float, float, str]:
    return number_in(source.header, "SeriesNumber"), number_in(source.header, "InstanceNumber"), stated_uid(source)
