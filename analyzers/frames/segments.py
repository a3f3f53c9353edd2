"""Which segment of the colon a frame shows. It is read or stated, and never guessed."""

from collections.abc import Sequence

from pydicom import Dataset

from analyzers.findings import Origin, Site
from analyzers.frames.candidates import CandidateFrame
from analyzers.media.header import items_in, text_in
from analyzers.media.text_reader import TextReader
from analyzers.segment_names import Vocabulary


class SegmentFinder:
    """The finder of segments for the frames of one recording, in order.

    A person outranks the screen, which outranks the header.
    """

    def __init__(self, vocabulary: Vocabulary, stated: Sequence[tuple[float, Site]]) -> None:
        self._stated, self._vocabulary = stated, vocabulary
        # Other lines may be the patient's name, so only what they mean to the vocabulary leaves the reader.
        self._reader = TextReader(lambda line: vocabulary.site_in([line]))
        self._of_stills: dict[tuple[str, int], list[Site | None]] = {}

    def read_ahead(self, candidate: CandidateFrame) -> None:
        """Read a still's text. Any thread may call this, as it does not depend on the frames before it."""
        if candidate.frame.seconds is None:
            self._of_stills[candidate.sop_instance_uid, candidate.frame.number] = self._reader.read(candidate.picture)

    def site_of(self, candidate: CandidateFrame, header: Dataset) -> tuple[Site, Origin | None]:
        if self._stated and candidate.frame.seconds is not None:
            begun = [site for start, site in self._stated if start <= candidate.frame.seconds]
            return (begun[-1], "person") if begun else (Site.UNKNOWN, None)
        on_screen = set(filter(None, self._on_screen(candidate)))
        if len(on_screen) == 1:
            return on_screen.pop(), "burned-in text"
        of_header = self._vocabulary.site_in(_header_lines(header))
        return (of_header, "header") if of_header else (Site.UNKNOWN, None)

    def _on_screen(self, candidate: CandidateFrame) -> list[Site | None]:
        if candidate.frame.seconds is None:
            ahead = self._of_stills.pop((candidate.sop_instance_uid, candidate.frame.number), None)
            return self._reader.read(candidate.picture) if ahead is None else ahead
        mucosa = candidate.mucosa
        return self._reader.follow(
            candidate.picture, mucosa.in_frame(), [mucosa.in_frame(line) for line in mucosa.lines]
        )


def _header_lines(header: Dataset) -> list[str]:
    coded = (*items_in(header, "PrimaryAnatomicStructureSequence"), *items_in(header, "AnatomicRegionSequence"))
    texts = [text_in(header, keyword) for keyword in ("BodyPartExamined", "SeriesDescription", "ImageComments")]
    return texts + [text_in(item, "CodeMeaning") for item in coded]
