"""The codes that every report uses. Those of findings are declared by their analyzers."""

from analyzers.catalogue import kinds
from analyzers.declarations import SCHEME, SITE_SCHEME, Code, private_code, snomed
from analyzers.findings import Examination, Site

SCHEME_NAMES = {SCHEME: "endonode findings", SITE_SCHEME: "Classes of a site's own endonode model"}

CERTAINTY = Code("111012", "DCM", "Certainty of Finding")
COMMENT = Code("121106", "DCM", "Comment")
# TID 1500 takes the procedure from CID 100, which has no endoscopy.
IMAGING_PROCEDURE = snomed("363679005", "Imaging procedure")
OUTLINE = private_code("OUTLINE", "Share of the frame inside the outline")
NOT_ASSESSABLE = private_code("NOTASSESSABLE", "Not assessable")
SUMMARY = private_code("SUMMARY", "Summary of the automated analysis")
EXAMINATION = private_code("EXAMINATION", "Kind of examination")
ANALYSIS = private_code("ANALYSIS", "Automated endoscopy analysis")

EXAMINATIONS: dict[Examination, Code] = {
    "colonoscopy": snomed("73761001", "Colonoscopy"),
    "gastroscopy": private_code("GASTROSCOPY", "Gastroscopy"),
    "capsule": private_code("CAPSULE", "Capsule endoscopy"),
    "other": private_code("NOTENDOSCOPY", "Not recognized as endoscopy"),
}
SITES = {
    Site.ILEUM: snomed("85774003", "Terminal ileum"),
    Site.CECUM: snomed("32713005", "Cecum"),
    Site.ASCENDING: snomed("9040008", "Ascending colon"),
    Site.HEPATIC_FLEXURE: snomed("48338005", "Hepatic flexure"),
    Site.TRANSVERSE: snomed("485005", "Transverse colon"),
    Site.SPLENIC_FLEXURE: snomed("72592005", "Splenic flexure"),
    Site.DESCENDING: snomed("32622004", "Descending colon"),
    Site.SIGMOID: snomed("60184004", "Sigmoid colon"),
    Site.RECTOSIGMOID: snomed("49832006", "Rectosigmoid junction"),
    Site.RECTUM: snomed("34402009", "Rectum"),
    Site.SMALL_INTESTINE: snomed("30315005", "Small intestine"),
}
SITE_SUFFIXES: dict[Site, str] = {
    site: "." + site.name.replace("_", "") for site in Site if site not in (Site.OVERALL, Site.WHOLE_RECORDING)
}


def private_codes() -> list[Code]:
    declared = (
        code
        for kind in kinds().values()
        for code in (kind.code, kind.certainty_code, *(kind.names or {}).values())
        if code
    )
    own = OUTLINE, NOT_ASSESSABLE, SUMMARY, EXAMINATION, ANALYSIS, *EXAMINATIONS.values()
    return [code for code in dict.fromkeys([*own, *declared]) if code.scheme_designator == SCHEME]
