"""The one table that says how each kind of finding is coded and worded. Report writers know no analyzer."""

import textwrap
from collections.abc import Callable
from dataclasses import dataclass

from pydicom.sr.coding import Code

from analyzers.findings import Examination, Finding, Site, Value

SCHEME = "99ENDONODE"
SITE_SCHEME = "99ENDONODESITE"
SCHEME_NAMES = {SCHEME: "endonode findings", SITE_SCHEME: "Classes of a site's own endonode model"}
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
OUTLINE = _private("OUTLINE", "Share of the frame inside the outline")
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
    Site.ILEUM: _snomed("85774003", "Terminal ileum"),
    Site.CECUM: _snomed("32713005", "Cecum"),
    Site.ASCENDING: _snomed("9040008", "Ascending colon"),
    Site.HEPATIC_FLEXURE: _snomed("48338005", "Hepatic flexure"),
    Site.TRANSVERSE: _snomed("485005", "Transverse colon"),
    Site.SPLENIC_FLEXURE: _snomed("72592005", "Splenic flexure"),
    Site.DESCENDING: _snomed("32622004", "Descending colon"),
    Site.SIGMOID: _snomed("60184004", "Sigmoid colon"),
    Site.RECTOSIGMOID: _snomed("49832006", "Rectosigmoid junction"),
    Site.RECTUM: _snomed("34402009", "Rectum"),
    Site.SMALL_INTESTINE: _snomed("30315005", "Small intestine"),
}
SITE_SUFFIXES: dict[Site, str] = {
    site: "." + site.name.replace("_", "") for site in Site if site not in (Site.OVERALL, Site.WHOLE_RECORDING)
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
    """Reaches the EHR only once signed, or where its destination asks for it."""
    choices: tuple[Value, ...] = ()
    """What a signer may correct it to."""


_MAYO_GRADES: dict[Value, Code] = {
    0: _private("MAYO0", "Mayo 0, normal or inactive"),
    1: _private("MAYO1", "Mayo 1, mild"),
    2: _private("MAYO2", "Mayo 2, moderate"),
    3: _private("MAYO3", "Mayo 3, severe"),
}

_HISTOLOGIES: dict[Value, Code] = {
    "neoplastic": _private("NEOPLASTIC", "Neoplastic"),
    "non-neoplastic": _private("NONNEOPLASTIC", "Non-neoplastic"),
    "LGD": _private("LGD", "Low-grade dysplasia (LGD)"),
    "HGD": _private("HGD", "High-grade dysplasia or mucosal carcinoma (HGD)"),
    "SMs": _private("SMS", "Superficially invasive submucosal carcinoma (SMs)"),
    "SMd": _private("SMD", "Deeply invasive submucosal carcinoma (SMd)"),
    "indeterminate": _snomed("82334004", "Indeterminate"),
}
_ADEQUACY: dict[Value, Code] = {True: _private("ADEQUATE", "Adequate"), False: _private("INADEQUATE", "Inadequate")}
_PREPARATION_GRADES: dict[Value, Code] = {
    "A": _private("PREPA", "Grade A, adequate"),
    "B": _private("PREPB", "Grade B, adequate"),
    "C": _private("PREPC", "Grade C, inadequate"),
}
_CLEANSING_SCALE = _unit("{1:5}", "range: 1:5")


def _histology(name: Value) -> Code:
    """A site's model may have any classes. They get a local scheme, where they cannot collide with a listed code."""
    return _HISTOLOGIES.get(name) or Code(str(name), SITE_SCHEME, str(name))


def _icd_10(code: Value) -> Code:
    import simple_icd_10  # It parses the whole classification as it is imported.

    title = simple_icd_10.get_description(code) if simple_icd_10.is_valid_item(code) else "(ICD-10)"
    return Code(str(code), "I10", textwrap.shorten(f"{code} {title}", 64, placeholder="..."))


CONCEPTS = {
    ("mayo", "subscore"): Concept(
        _private("MAYO", "Mayo endoscopic subscore"),
        unit=_unit("{0:3}", "range: 0:3"),
        coded=_MAYO_GRADES.__getitem__,
        abnormal=bool,
        choices=tuple(_MAYO_GRADES),
        caveat="The Mayo subscore is that of the worst area seen. It does not diagnose, and applies only where "
        "ulcerative colitis is the diagnosis.",
    ),
    ("mayo", "mean_subscore"): Concept(
        _private("MAYOMEAN", "Mean Mayo score of the graded frames"), unit=_unit("{0:3}", "range: 0:3")
    ),
    ("histology", "lesion"): Concept(
        _private("HISTOLOGY", "Predicted histology of polyp"),
        coded=_histology,
        abnormal=lambda _: True,
        choices=tuple(_HISTOLOGIES),
        caveat="Histology is predicted from appearance and does not replace pathology. "
        "Several stills can show one polyp.",
    ),
    ("diagnosis", "suggestion"): Concept(
        _private("SUGGESTION", "Suggested diagnosis"),
        coded=_icd_10,
        caveat="A suggested code is not a diagnosis, and must not be used for billing.",
        needs_consent=True,
    ),
    ("cleansing", "mean_score"): Concept(
        _private("CLEANMEAN", "Mean cleansing score"),
        unit=_CLEANSING_SCALE,
        suffix=" of 5",
        caveat="Cleansing runs from 1 (under 25% of the mucosa visible) to 5 (over 90%).",
    ),
    ("cleansing", "frame_score"): Concept(
        _private("CLEANFRAME", "Cleansing score of frame"),
        unit=_CLEANSING_SCALE,
        suffix=" of 5",
        choices=(1, 2, 3, 4, 5),
    ),
    ("cleansing", "adequate"): Concept(
        _private("PREPARATION", "Bowel preparation"),
        coded=_ADEQUACY.__getitem__,
        abnormal=lambda adequate: not adequate,
        choices=tuple(_ADEQUACY),
    ),
    ("cleansing", "adequate_by_mean"): Concept(
        _private("PREPBYMEAN", "Preparation by the cut-off of 2.95"),
        coded=_ADEQUACY.__getitem__,
        caveat="The cut-off of 2.95 was published for another camera, and has not been validated for this model.",
    ),
    ("cleansing", "adequate_by_own_cut_off"): Concept(
        _private("PREPBYMODEL", "Preparation by the model's own cut-off"), coded=_ADEQUACY.__getitem__
    ),
    ("cleansing", "overall_grade"): Concept(
        _private("PREPGRADE", "Preparation grade"),
        coded=_PREPARATION_GRADES.__getitem__,
        choices=tuple(_PREPARATION_GRADES),
    ),
    ("cleansing", "third_grade"): Concept(
        _private("PREPTHIRD", "Segmental preparation grade"),
        unit=_unit("{1:4}", "range: 1:4"),
        suffix=" (1 is best, 4 is worst)",
        choices=(1, 2, 3, 4),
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
