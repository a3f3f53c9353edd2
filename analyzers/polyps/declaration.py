"""The polyp analyzer's findings. In findings.json and in rules it is called `histology`."""

from collections import Counter
from collections.abc import Sequence

from analyzers.declarations import SITE_SCHEME, Code, Declaration, FindingKind, private_code, same_value, snomed
from analyzers.derivation import Draft
from analyzers.findings import INDETERMINATE, Finding, Note, NoteKind, Value
from analyzers.utilities.words import lower_first

_HISTOLOGIES: dict[Value, Code] = {
    "neoplastic": private_code("NEOPLASTIC", "Neoplastic"),
    "non-neoplastic": private_code("NONNEOPLASTIC", "Non-neoplastic"),
    "LGD": private_code("LGD", "Low-grade dysplasia (LGD)"),
    "HGD": private_code("HGD", "High-grade dysplasia or mucosal carcinoma (HGD)"),
    "SMs": private_code("SMS", "Superficially invasive submucosal carcinoma (SMs)"),
    "SMd": private_code("SMD", "Deeply invasive submucosal carcinoma (SMd)"),
    INDETERMINATE: snomed("82334004", "Indeterminate"),
}
_SERRATED = Note(NoteKind.CAVEAT, "This does not exclude a serrated lesion.")


def _agreement(answer: Finding, signed: Finding | None) -> dict[str, bool]:
    has_histology = signed is not None and answer.value != INDETERMINATE
    return {"lesions": signed is not None} | (same_value(answer, signed) if has_histology else {})


LESION = FindingKind(
    "histology",
    "lesion",
    private_code("HISTOLOGY", "Predicted histology of polyp"),
    identified_by="picture",
    names=_HISTOLOGIES,
    # A site's own classes get a local scheme, where they cannot collide with a listed code.
    other_name=lambda name: Code(str(name), SITE_SCHEME, str(name)),
    is_abnormal=lambda _: True,
    caveat="Histology is predicted from appearance and does not replace pathology. Several stills can show one polyp.",
    certainty_code=private_code("HISTOLOGYPROB", "Probability of this histology"),
    caption="Polyp",
    prominence=lambda _: 2,
    choices=tuple(_HISTOLOGIES),
    rejection="Reject: not a polyp",
    agreement=_agreement,
)


def _derive(draft: Draft) -> None:
    for lesion in LESION.among(draft.findings):
        if lesion.value == "non-neoplastic":
            draft.replace(lesion.with_notes(_SERRATED))


def _headline(findings: Sequence[Finding]) -> list[str]:
    counts = Counter(lower_first(LESION.words(lesion.value)) for lesion in LESION.among(findings))
    sightings = ", ".join(f"{count} {histology}" for histology, count in counts.most_common())
    return [f"Polyp sightings: {sightings}"] if counts else []


_TASKS = {"lesions": "Polyps found", "histology": "Polyp histology"}
ANALYZER = Declaration("histology", __package__, 20, (LESION,), _TASKS, _derive, _headline)
