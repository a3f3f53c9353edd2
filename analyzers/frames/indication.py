"""What a study's headers say about why it was done."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from pydicom import Dataset

from analyzers.media.header import descriptions, items_in, text_in

_TEXTS = (
    "AdditionalPatientHistory",
    "AdmittingDiagnosesDescription",
    "ImageComments",
    "PatientComments",
    "PerformedProcedureStepDescription",
    "ReasonForStudy",
    "ReasonForTheRequestedProcedure",
    "ReasonForVisit",
    "ScheduledProcedureStepDescription",
    "StudyComments",
)
_CODES = (
    "AdmittingDiagnosesCodeSequence",
    "ReasonForPerformedProcedureCodeSequence",
    "ReasonForRequestedProcedureCodeSequence",
    "ReasonForVisitCodeSequence",
)
_CROHNS = re.compile(r"crohn|chron'?s\b|regional enteritis|\bk50(\.?\d+)?\b|\b34000006\b")
_ULCERATIVE = re.compile(r"ulcerat\w+ \w*(colit|proctit)|[ck]olit\w* ul[czk][eé]r|\b(uc|rch|k51(\.?\d+)?|64766004)\b")
_ANY_COLITIS = re.compile(r"[ck]olit|pro[ck]titi|inflammatory bowel|\b(ibd|ced|mici|mayo|k52(\.?\d+)?)\b")
_UNSETTLED = re.compile(
    r"\?|\b(no|not|non|without|r/o|ro|rule\w* out|exclu\w+|suspect\w*|suspicion|possibl[ey]|query|vs|versus|family|fhx?"
    r"|mother|father|sister|brother|kein\w*|ausschluss|verdacht|v\. ?a|dd)\b"
)


@dataclass(frozen=True)
class Indication:
    names_colitis: bool = False
    mentions_crohns: bool = False
    is_crohns: bool = False
    """Whether Crohn's disease is stated as the patient's, and not as a question or beside ulcerative colitis."""

    @classmethod
    def of(cls, headers: Iterable[Dataset]) -> "Indication":
        texts = {text.lower().replace("_", " ") for header in headers for text in _reasons(header)}
        crohns = [text for text in texts if _CROHNS.search(text)]
        is_ulcerative = any(map(_ULCERATIVE.search, texts))
        return cls(
            names_colitis=is_ulcerative or any(map(_ANY_COLITIS.search, texts)),
            mentions_crohns=bool(crohns),
            is_crohns=not is_ulcerative and any(not _UNSETTLED.search(text) for text in crohns),
        )


def _reasons(header: Dataset) -> list[str]:
    texts = []
    for part in (header, *items_in(header, "RequestAttributesSequence")):
        texts += [*descriptions(part), *(text_in(part, keyword) for keyword in _TEXTS)]
        codes = (item for keyword in _CODES for item in items_in(part, keyword))
        texts += [f"{text_in(code, 'CodeValue')} {text_in(code, 'CodeMeaning')}" for code in codes]
    return texts
