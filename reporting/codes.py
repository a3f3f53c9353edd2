"""The one table that says how each kind of finding is coded and worded. Report writers know no analyzer."""

from collections.abc import Callable
from dataclasses import dataclass

from pydicom.sr.coding import Code

from analyzers.findings import Examination, Finding, Site, Value

SCHEME = "99ENDONODE"
SCHEME_NAME = "endonode findings"
PRIVATE_CODES: dict[str, Code] = {}


def _private(value: str, meaning: str) -> Code:
    return PRIVATE_CODES.setdefault(value, Code(value, SCHEME, meaning))


def _snomed(value: str, meaning: str) -> Code:
    return Code(value, "SCT", meaning)


def _unit(value: str, meaning: str) -> Code:
    return Code(value, "UCUM", meaning)


PERCENT = _unit("%", "percent")
CERTAINTY = Code("111012", "DCM", "Certainty of Finding")
COMMENT = Code("121106", "DCM", "Comment")
# TID 1500 takes the procedure from CID 100, which has no endoscopy.
IMAGING_PROCEDURE = _snomed("363679005", "Imaging procedure")
NOT_ASSESSABLE = _private("NOTASSESSABLE", "Not assessable")
SUMMARY = _private("SUMMARY", "Summary of the automated analysis")
EXAMINATION = _private("EXAMINATION", "Kind of examination")
ANALYSIS = _private("ANALYSIS", "Automated endoscopy analysis")

EXAMINATIONS: dict[Examination, Code] = {
    "colonoscopy": _snomed("73761001", "Colonoscopy"),
    "gastroscopy": _private("GASTROSCOPY", "Gastroscopy"),
    "capsule": _private("CAPSULE", "Capsule endoscopy"),
    "other": _private("NOTENDOSCOPY", "Not recognized as endoscopy"),
}

SITES = {
    Site.ILEUM: _snomed("34516001", "Ileum"),
    Site.CECUM: _snomed("32713005", "Cecum"),
    Site.ASCENDING: _snomed("9040008", "Ascending colon"),
    Site.HEPATIC_FLEXURE: _snomed("48338005", "Hepatic flexure"),
    Site.TRANSVERSE: _snomed("485005", "Transverse colon"),
    Site.SPLENIC_FLEXURE: _snomed("72592005", "Splenic flexure"),
    Site.DESCENDING: _snomed("32622004", "Descending colon"),
    Site.SIGMOID: _snomed("60184004", "Sigmoid colon"),
    Site.RECTOSIGMOID: _snomed("49832006", "Rectosigmoid junction"),
    Site.RECTUM: _snomed("34402009", "Rectum"),
}
SITE_WORDS = {Site.OVERALL: "overall", Site.UNKNOWN: "segment not named"}


@dataclass(frozen=True)
class Concept:
    code: Code
    unit: Code | None = None
    """Set where the value is a number."""
    coded: Callable[[Value], Code] | None = None
    """Set where the value has a name. An ordered grade has both."""
    suffix: str = ""
    abnormal: Callable[[Value], bool] = lambda _: False
    caveat: str | None = None
    needs_consent: bool = False
    """Reaches the EHR only where its destination asks for it."""


_MAYO_GRADES: dict[Value, Code] = {
    0: _private("MAYO0", "Mayo 0, normal or inactive"),
    1: _private("MAYO1", "Mayo 1, mild"),
    2: _private("MAYO2", "Mayo 2, moderate"),
    3: _private("MAYO3", "Mayo 3, severe"),
}

CONCEPTS = {
    ("mayo", "subscore"): Concept(
        _private("MAYO", "Mayo endoscopic subscore"),
        unit=_unit("{0:3}", "range: 0:3"),
        coded=_MAYO_GRADES.__getitem__,
        abnormal=bool,
        caveat="The Mayo subscore is that of the worst area seen. It does not diagnose, and applies only where "
        "ulcerative colitis is the diagnosis.",
    ),
    ("mayo", "mean_subscore"): Concept(
        _private("MAYOMEAN", "Mean Mayo score of the graded frames"), unit=_unit("{0:3}", "range: 0:3")
    ),
    ("readability", "readable_share"): Concept(
        _private("READABLE", "Readable share of the video"), unit=PERCENT, suffix="%"
    ),
}


def concept_of(finding: Finding) -> Concept:
    return CONCEPTS[finding.analyzer, finding.name]


def site_code(finding: Finding) -> Code | None:
    return SITES.get(finding.site) if finding.site else None


def certainty_of(finding: Finding) -> int | None:
    """In percent, and never 100, which no model has earned."""
    probability = finding.probabilities.get(str(finding.value))
    return None if probability is None else min(99, round(100 * probability))
