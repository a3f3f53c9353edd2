"""Tell the kind of examination from the pixels, helped by the header."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from pydicom import Dataset

from analyzers.annotations import seconds_text
from analyzers.findings import ENDOSCOPIES, FLEXIBLE_ENDOSCOPIES, Examination
from analyzers.frames.candidates import looks_like_capsule
from analyzers.frames.samples import Sample
from analyzers.media.header import descriptions, text_in
from analyzers.media.storage import IMAGE_CLASSES

_HEADER_WORDS: dict[Examination, str] = {
    "colonoscopy": r"[ck]olon|[ck]olos[ck]op|sigm[oa]|\bre[ck]t(um|os)|large intestine|lower gi\b",
    "gastroscopy": r"gastros[ck]op|\b(egd|ogd|ögd|fogd)\b|sophag|stomach|duoden|upper gi\b",
    "capsule": r"c[aá]psul|kapsel|pillcam",
}
_HEADER_ODDS = 4
"""The header settles a doubtful recording. It cannot overturn a clear one, since orders are often mislabelled."""
_OTHER_MODALITIES = {
    "CR",
    "CT",
    "DOC",
    "DX",
    "ECG",
    "IVUS",
    "MG",
    "MR",
    "NM",
    "OCT",
    "OP",
    "PT",
    "RF",
    "SM",
    "US",
    "XA",
}
_LEAST_ENDOSCOPY_IN_VIDEO = 0.1
_CAPSULE_WINDOWS, _CAPSULE_STILLS = 20, 100
_SECOND_EXAMINATION_FRAMES, _SECOND_EXAMINATION_SHARE = 3, 0.25
"""The least size of a second examination.

Gastroscopy and colonoscopy often share a study. Fewer frames of the lesser kind are taken for mistakes.
"""


def may_be_endoscopy(header: Dataset) -> bool:
    return (
        text_in(header, "SOPClassUID") in IMAGE_CLASSES
        and text_in(header, "Modality").upper() not in _OTHER_MODALITIES
        and not text_in(header, "PhotometricInterpretation").startswith("MONOCHROME")
    )


def settle(samples: Sequence[Sample], headers: Iterable[Dataset], declared: Examination | None) -> None:
    """Give each sample of one recording its examination. A declaration never turns junk into endoscopy."""
    endoscopic = [sample for sample in samples if sample.is_endoscopy]
    if not endoscopic:
        return
    if samples[0].capture.seconds is not None and len(endoscopic) < _LEAST_ENDOSCOPY_IN_VIDEO * len(samples):
        return
    if declared:
        for sample in endoscopic:
            sample.examination = declared
        return
    # Readability is judged as for a colonoscope, so a capsule's frames vote without it.
    voters = [
        sample for sample in endoscopic if sample.readable or looks_like_capsule(sample.examination_probabilities)
    ] or endoscopic
    named = _named_in(headers)
    prior = {
        kind: sum(voter.weight * voter.examination_probabilities.get(kind, 0) for voter in voters)
        * (_HEADER_ODDS if kind == named else 1)
        for kind in ENDOSCOPIES
    }

    def kind_of(sample: Sample) -> Examination:
        return max(ENDOSCOPIES, key=lambda kind: prior[kind] * sample.examination_probabilities.get(kind, 0))

    votes = Counter(kind_of(voter) for voter in voters for _ in range(voter.weight))
    enough = max(_SECOND_EXAMINATION_FRAMES, _SECOND_EXAMINATION_SHARE * votes.total())
    present = {max(ENDOSCOPIES, key=prior.__getitem__), *(kind for kind, count in votes.items() if count >= enough)}
    for sample in endoscopic:
        if (kind := kind_of(sample)) in present:
            sample.examination = kind


def is_plainly_capsule(latest_first: Iterator[Sample], declared: Examination | None) -> bool:
    """Whether the latest samples are surely a capsule's.

    Past this point, a recording of 50,000 frames is only spot-checked.
    """
    latest = next(latest_first)
    enough = _CAPSULE_STILLS if latest.capture.seconds is None else _CAPSULE_WINDOWS
    kinds = {None: ("capsule",), "capsule": ENDOSCOPIES}.get(declared, ())
    samples = [latest, *islice(latest_first, enough - 1)]
    shares = (sum(sample.examination_probabilities.get(kind, 0) for kind in kinds) for sample in samples)
    return sum(share > 0.5 for share in shares) >= 0.9 * enough


def is_plainly_flexible(sample: Sample) -> bool:
    """Whether it is from a colonoscope or a gastroscope."""
    return sum(sample.examination_probabilities.get(kind, 0) for kind in FLEXIBLE_ENDOSCOPIES) > 0.9


def notes_on_capsule(samples: Sequence[Sample], declared: Examination | None) -> list[str]:
    """What a settled recording with a capsule's frames holds, or may hold, that no analyzer grades."""
    if declared or all(sample.examination != "capsule" for sample in samples):
        return []
    notes, units = [], "stills" if samples[0].capture.seconds is None else "five-second windows"
    strays = [
        sample.capture
        for sample in samples
        if sample.readable and is_plainly_flexible(sample) and sample.examination not in FLEXIBLE_ENDOSCOPIES
    ]
    if strays:
        moment = "" if strays[0].seconds is None else f" at {seconds_text(round(strays[0].seconds))}"
        notes.append(
            f"A colonoscopy or gastroscopy seems to be shown in {len(strays)} of the capsule recording's {units}, "
            f"first in object {strays[0].sop_instance_uid}{moment}. That is too small a part, and was not graded."
        )
    if (longest := max(sample.weight for sample in samples)) > 1:
        notes.append(
            f"The capsule recording was checked for other examinations in {len(samples)} of its "
            f"{sum(sample.weight for sample in samples)} {units}. Up to {longest - 1} in a row were not checked."
        )
    return notes


def _named_in(headers: Iterable[Dataset]) -> Examination | None:
    text = " ".join({text for header in headers for text in descriptions(header)}).lower()
    named = [kind for kind, words in _HEADER_WORDS.items() if re.search(words, text)]
    return named[0] if len(named) == 1 else None
