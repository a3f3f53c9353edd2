"""Rewrite the tables in the docs that come from the code or the model cards. With --check, only compare."""

import re
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from pydicom.uid import UID

from analyzers.catalogue import kinds
from analyzers.media.storage import IMAGE_CLASSES, TRANSFER_SYNTAXES
from analyzers.models.folder import ModelChoice
from dicom_node.delivery.dicom import UNCOMPRESSED
from dicom_node.net.dicom_socket import VERIFICATION
from reporting import codes
from reporting.kinds import SOP_CLASSES

ROOT = Path(__file__).parent.parent

# Task, the card's figure, and then the frozen encoder's baseline and the paper's figure.
FIGURES = [
    ("readability", "AUROC", "0.988", "0.98"),
    ("view", "AUROC, white light against the rest", "", ""),
    ("examination", "Pictures recognized: colonoscopy", "", ""),
    ("examination", "Pictures recognized: gastroscopy", "", ""),
    ("examination", "Pictures recognized: capsule", "", ""),
    ("stool", "Dice", "", ""),
    ("stool", "Dice, source left out", "", ""),
    ("stool", "Clean pictures with 5% marked: HyperKvasir colitis", "", ""),
    ("boston", "AUROC", "", ""),
    ("boston", "No estimate", "", ""),
    ("boston", "Accuracy of the rest", "", ""),
    ("mayo", "AUROC >= 2", "0.860", "0.85"),
    ("mayo", "AUROC >= 3", "0.910", "0.91"),
    ("mayo", "Quadratic kappa", "0.597", ""),
    ("mayo", "Accuracy", "0.712", ""),
    ("mayo", "AUROC >= 2, without the first two folds", "", ""),
    ("mayo", "AUROC >= 3, without the first two folds", "", ""),
    ("mayo", "Quadratic kappa, without the first two folds", "", ""),
    ("mayo", "Stand-ins graded as assumed: Kvasir healthy colon", "", ""),
    ("mayo", "Graded as labelled, source left out: CP-CHILD-A", "", ""),
    ("lesions", "Dice", "", ""),
    ("lesions", "Polyps found", "", ""),
    ("lesions", "Polyps found, source left out: BKAI-IGH", "", ""),
    ("lesions", "Pictures without a polyp flagged, source left out: CP-CHILD-A", "", ""),
    ("lesions", "Pictures without a polyp flagged: Kvasir healthy colon", "", ""),
    ("histology", "AUROC, neoplastic", "0.914", ""),
    ("histology", "AUROC, neoplastic, small lesions", "0.885", ""),
    ("histology", "AUROC, neoplastic, end to end", "", ""),
    ("histology", "Indeterminate, end to end", "", ""),
    ("histology", "Accuracy of the rest, end to end", "", "0.986"),
    ("diagnosis", "K51 in colonoscopy, AUROC", "", "0.775"),
    ("diagnosis", "K63.5 in colonoscopy, AUROC", "", ""),
    ("cleansing", "Kappa", "0.70", "0.672"),
    ("cleansing", "Quadratic kappa", "0.88", ""),
    ("cleansing", "Kappa, without the first two folds", "", ""),
    ("cleansing", "Quadratic kappa, without the first two folds", "", ""),
    *(("cleansing", f"Mean score of frames labelled {score}", "", "") for score in range(1, 6)),
]


def table(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in [titles, ["---"] * len(titles), *rows])


def uids(listed: Iterable[UID]) -> str:
    return table(["Name", "UID"], ((uid.name, uid) for uid in listed))


def figures() -> str:
    cards = {task: model.card for task, model in ModelChoice().load().items()}
    rows = (
        (task, name, cards[task].figures[name], cards[task].figures[name].count, *compared)
        for task, name, *compared in FIGURES
    )
    return table(["Model", "Figure", "Out of fold (95% interval)", "Pictures", "Baseline", "Paper"], rows)


def observations() -> str:
    rows = (
        (
            f"{analyzer}, {name}",
            kind.code.value,
            " and ".join(type_ for type_, has in (("CE", kind.names or kind.other_name), ("NM", kind.unit)) if has),
            kind.unit.value if kind.unit else "",
        )
        for (analyzer, name), kind in kinds().items()
    )
    return table(["Finding in findings.json", "OBX-3", "OBX-2", "UCUM unit"], rows)


TABLES: dict[str, Callable[[], str]] = {
    "received classes": lambda: uids(dict.fromkeys([VERIFICATION, *IMAGE_CLASSES, *SOP_CLASSES.values()])),
    "sent classes": lambda: uids(SOP_CLASSES.values()),
    "received syntaxes": lambda: uids(TRANSFER_SYNTAXES),
    "sent syntaxes": lambda: uids(UNCOMPRESSED),
    "private codes": lambda: table(["Code", "Meaning"], ((c.value, c.meaning) for c in codes.private_codes())),
    "sites": lambda: table(
        ["Site", "SNOMED CT", "Suffix in OBX-3"],
        (
            (site, codes.SITES[site].value if site in codes.SITES else "", suffix)
            for site, suffix in codes.SITE_SUFFIXES.items()
        ),
    ),
    "observations": observations,
    "figures": figures,
}


def main(check: bool) -> int:
    stale = []
    for path in [*ROOT.glob("docs/*.md"), *ROOT.glob("conformance/*.md")]:
        text = path.read_text()
        fresh = re.sub(
            r"(<!-- table: (.+?) -->\n).*?(?=<!-- end -->)", lambda m: m[1] + TABLES[m[2]](), text, flags=re.S
        )
        if fresh != text:
            stale.append(path.name)
            if not check:
                path.write_text(fresh)
    print(f"{'Out of date (run `make tables`)' if check else 'Rewritten'}: {', '.join(stale) or 'none'}")
    return int(check and bool(stale))


if __name__ == "__main__":
    sys.exit(main("--check" in sys.argv))
