"""The suggested ICD-10 codes, and the other findings on which some of them rest."""

import textwrap
from itertools import zip_longest

from analyzers.catalogue import kind_of
from analyzers.declarations import Code, Declaration, FindingKind, private_code, same_value
from analyzers.derivation import Draft
from analyzers.findings import Evidence, Finding, Value

LEAST_SHARE = 0.2
CITED_PICTURES = 3
_COMPOSITES = {"gastroscopy/CXX": ("C15", "C16"), "colonoscopy/CXX": ("C18", "C20")}
"""The pooled targets of Buendgens et al. (2022), which are not codes."""
_RESTS_ON = {"K51": "mayo", "K63.5": "histology", "K62.1": "histology", "D12": "histology"}
"""The analyzer that looks for the same thing as a code and its subdivisions."""


def codes_in(target: str) -> tuple[str, ...]:
    return _COMPOSITES.get(target, (target.split("/")[1],))


def _icd_10(code: Value) -> Code:
    import simple_icd_10  # It parses the whole classification as it is imported.

    title = simple_icd_10.get_description(code) if simple_icd_10.is_valid_item(code) else "(ICD-10)"
    return Code(str(code), "I10", textwrap.shorten(f"{code} {title}", 64, placeholder="..."))


SUGGESTION = FindingKind(
    "diagnosis",
    "suggestion",
    private_code("SUGGESTION", "Suggested diagnosis"),
    identified_by="value",
    other_name=_icd_10,
    caveat="A suggested code is not a diagnosis, and must not be used for billing.",
    waits_for_signature=True,
    rejection="Leave out",
    agreement=same_value,
)


def _derive(draft: Draft) -> None:
    draft.leave_out(one for one in SUGGESTION.among(draft.findings) if not _is_supported(one, draft))
    suggestions = SUGGESTION.among(draft.findings)
    ranks = list(dict.fromkeys(suggestion.number for suggestion in suggestions))
    for suggestion in suggestions:
        basis = _basis_of(suggestion, draft)
        evidence = _pictures_of(_abnormal(basis, draft)) if basis else suggestion.evidence
        update = {"number": ranks.index(suggestion.number) + 1, "is_derived": bool(basis), "evidence": evidence}
        draft.replace(suggestion.model_copy(update=update))


def _basis_of(suggestion: Finding, draft: Draft) -> str | None:
    analyzers = (analyzer for code, analyzer in _RESTS_ON.items() if str(suggestion.value).startswith(code))
    return next((analyzer for analyzer in analyzers if analyzer in draft.analyzers), None)


def _is_supported(suggestion: Finding, draft: Draft) -> bool:
    if (analyzer := _basis_of(suggestion, draft)) is None:
        return (suggestion.score or 0) >= LEAST_SHARE
    return bool(_abnormal(analyzer, draft))


def _abnormal(analyzer: str, draft: Draft) -> list[Finding]:
    found = (finding for finding in draft.findings if finding.analyzer == analyzer)
    return [one for one in found if one.value is not None and kind_of(one).is_abnormal(one.value)]


def _pictures_of(findings: list[Finding]) -> list[Evidence]:
    """Each finding's first picture before any finding's second."""
    ranks = zip_longest(*(finding.evidence for finding in findings))
    distinct = {seen.model_dump_json(): seen for rank in ranks for seen in rank if seen}
    return list(distinct.values())[:CITED_PICTURES]


_TASKS = {"diagnosis": "Suggested diagnoses"}
ANALYZER = Declaration("diagnosis", __package__, 80, (SUGGESTION,), _TASKS, _derive)
