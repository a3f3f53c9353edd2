"""Folders named for their class, as a manifest's rows. LIMUC and HyperKvasir are known by their names."""

import re
from collections.abc import Callable
from pathlib import Path

from analyzers.media.sources import files_under

Row = dict[str, str]

_TRACTS = {"lower-gi-tract": "colonoscopy", "upper-gi-tract": "gastroscopy"}
_COLITIS = "ulcerative-colitis-grade-"
_HYPERKVASIR_CODES = {
    "ulcerative-colitis-grade-(?!0).*": "K51",
    "polyps": "K63.5",
    "barretts.*": "K22.7",
    "esophagitis.*": "K20",
    "cecum|retroflex-.*|pylorus|z-line|bbps-2-3": "none",
}


def rows_in_folders(root: Path, task: str, is_label: Callable[[str], bool]) -> list[tuple[str, Row]]:
    rows: dict[str, Row] = {}
    for file in files_under(root):
        relative = file.relative_to(root)
        tract = next((_TRACTS[part] for part in file.parts if part in _TRACTS), "")
        if tract:
            label = _hyperkvasir_label(task, file.parent.name, tract)
        elif limuc := re.match(r"UC_patient_(\d+)_", file.name):
            # The set holds each picture twice: by patient, and by split.
            rows[file.name] = {"file": str(relative), "label": file.parent.name, "group": f"LIMUC patient {limuc[1]}"}
            continue
        else:
            label = relative.parts[0] if len(relative.parts) > 1 else ""
        if label and (is_label(label) or not tract):
            # A folder inside a class is one examination.
            exam = str(Path(*relative.parts[:2])) if not tract and len(relative.parts) > 2 else ""
            row = {"file": exam or str(relative), "label": label, "examination": tract}
            rows[row["file"]] = row | {"group": relative.parts[1] if exam else ""}
    return [(str(root / row["file"]), row) for row in rows.values()]


def _hyperkvasir_label(task: str, finding: str, tract: str) -> str:
    if task == "diagnosis":
        return next((code for names, code in _HYPERKVASIR_CODES.items() if re.fullmatch(names, finding)), "")
    if task == "mayo" and finding.startswith(_COLITIS):
        return finding.removeprefix(_COLITIS)
    return tract if task == "examination" else ""
