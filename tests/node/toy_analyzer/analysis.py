from analyzers.findings import Note, NoteKind, Site
from analyzers.frames.analyzer import Analyzer
from analyzers.frames.scans import RecordingScan

from .declaration import BRIGHTNESS


class FrameCount(RecordingScan):
    count = 0

    def measure(self, recorded):
        return recorded.frame.pixels().shape

    def keep(self, recorded, measure):
        self.count += 1


class Toy(Analyzer):
    examinations = ("colonoscopy", "other")
    wants_unreadable_frames = True

    def measure(self, best, candidates):
        return float(best.picture.mean()) / 255

    def whole_recording(self, study):
        return FrameCount("Counting", study.recordings, None, 100)

    def conclude(self, measured, study):
        darkest, light = min(measured, key=lambda pair: pair[1])
        return [
            BRIGHTNESS.finding(
                round(100 * light),
                Site.OVERALL,
                notes=[Note(NoteKind.CAVEAT, f"The toy saw {study.scans['toy'].count} frames.")],
                evidence=[study.gallery.cite(darkest.capture)],
                timeline=[sample.capture.on_timeline(value) for sample, value in measured],
            )
        ]


ANALYZER = Toy
