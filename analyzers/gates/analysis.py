"""How much of a study's video could be read."""

from collections.abc import Sequence

from analyzers.findings import FLEXIBLE_ENDOSCOPIES, Finding, Note, NoteKind, Site
from analyzers.frames.analyzer import Analyzer
from analyzers.frames.samples import Sample, Study
from analyzers.gates.declaration import READABLE_SHARE


class ReadableShare(Analyzer[None]):
    def conclude(self, measured: Sequence[tuple[Sample, None]], study: Study) -> list[Finding]:
        windows = [sample for sample in study.samples if sample.capture.seconds is not None]
        if not windows or study.examination not in FLEXIBLE_ENDOSCOPIES:
            return []
        readable = sum(sample.readable for sample in windows)
        return [
            READABLE_SHARE.finding(
                round(100 * readable / len(windows)),
                Site.OVERALL,
                notes=[
                    Note(NoteKind.DETAIL, f"{readable} of {len(windows)} five-second windows had a readable frame.")
                ],
                timeline=[sample.capture.on_timeline(sample.readable) for sample in windows],
                model="readability",
            )
        ]


ANALYZER = ReadableShare
