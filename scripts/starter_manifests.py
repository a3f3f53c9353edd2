"""Write the manifests of the starter models: python scripts/starter_manifests.py DATA OUT.

DATA holds the public sets in the layout that docs/models.md describes.
"""

import csv
import random
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

Row = dict[str, str]
COLUMNS = ["file", "label", "group", "fold", "source", "mask", "examination", "stand_in"]
SOURCES = {"colitis": "HyperKvasir colitis", "histology": "BKAI-IGH", "capsule": "WCEBleedGen"}
HEALTHY_COLON = {"cecum", "normal", "normal-cecum", "bbps-2-3", "retroflex-rectum"}


def read_set(data: Path, name: str) -> list[Row]:
    with (data / name / "labels.csv").open() as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        for column in {"file", "mask"} & row.keys():
            row[column] = str(data / name / row[column])
        row["group"] = f"{name}/{row.get('group') or Path(row['file']).stem}"
        row.setdefault("source", SOURCES.get(name, ""))
    # The bleeding frames come without groups or folds. Neighbours in the list are alike, so they stay together.
    unplaced = [row for row in rows if not row["fold"]]
    for index, row in enumerate(unplaced):
        row |= {"group": f"{name}/unplaced-{index // 10}", "fold": str(5 * index // len(unplaced))}
        row["source"] += " bleeding"
    return rows


def labelled(rows: list[Row], label: str, *, stand_in: bool = False) -> list[Row]:
    return [row | {"label": label, "stand_in": str(int(stand_in))} for row in rows]


def where(rows: list[Row], column: str, *values: str) -> list[Row]:
    return [row for row in rows if row[column] in values]


def some(rows: list[Row], count: int) -> list[Row]:
    """The same rows each time, and a smaller count is part of a larger, so that tasks share encoded pictures."""
    return sorted(rows, key=lambda row: random.Random(Path(row["file"]).name).random())[:count]


def some_of_each_group(rows: list[Row], count: int) -> list[Row]:
    groups = defaultdict(list)
    for row in rows:
        groups[row["group"]].append(row)
    return [row for members in groups.values() for row in some(members, count)]


def lesion_share(row: Row) -> float:
    with Image.open(row["mask"]) as mask:
        return float(np.mean(np.asarray(mask) > 0))


def mayo(sets: dict[str, list[Row]]) -> list[Row]:
    """No public set here has Mayo 0, so colons that were examined for polyps stand in for it."""
    polyps = where(sets["polyps"], "polyp", "1")
    healthy = []
    for rows, count in (
        (where(polyps, "source", "Kvasir-SEG"), 330),
        (where(polyps, "source", "PolypGen"), 240),
        (sets["histology"], 160),
    ):
        shares = [lesion_share(row) for row in rows]
        healthy += some([row for row, share in zip(rows, shares, strict=True) if share < 0.08], count)
        # Some large polyps too: a polyp is not inflammation.
        healthy += some([row for row, share in zip(rows, shares, strict=True) if share >= 0.08], 30)
    healthy += some_of_each_group(where(sets["readability"], "view", "white-light"), 4)
    healthy += healthy_colon(sets)
    healthy += [row | {"source": "dyed polyps"} for row in where(sets["findings"], "finding", "dyed-lifted-polyps")]
    return [row | {"label": row["mayo"]} for row in sets["colitis"]] + labelled(healthy, "0", stand_in=True)


def colon_stills(sets: dict[str, list[Row]]) -> list[Row]:
    return sets["colitis"] + some(where(sets["polyps"], "polyp", "1"), 400) + some(sets["histology"], 150)


def readability(sets: dict[str, list[Row]]) -> list[Row]:
    """A still that an endoscopist kept and labelled was readable. Without them, ulcers and blood look like dirt."""
    stills = colon_stills(sets) + where(sets["findings"], "organ", "upper")
    return [row | {"label": row["readable"]} for row in sets["readability"]] + labelled(stills, "1", stand_in=True)


def view(sets: dict[str, list[Row]]) -> list[Row]:
    dyed = where(sets["findings"], "finding", "dyed-lifted-polyps", "dyed-resection-margins")
    plain = sets["colitis"] + where(sets["findings"], "finding", *HEALTHY_COLON)
    plain += where(colon_stills(sets), "source", "Kvasir-SEG", "BKAI-IGH")
    given = [row | {"label": row["view"]} for row in sets["readability"] if row["view"]]
    return given + labelled(dyed, "intervention") + labelled(plain, "white-light", stand_in=True)


def is_lit(row: Row) -> bool:
    with Image.open(row["file"]) as picture:
        return bool(np.asarray(picture)[..., 0].mean() > 30)


def examination(sets: dict[str, list[Row]]) -> list[Row]:
    colon = colon_stills(sets) + where(sets["findings"], "organ", "lower") + where(sets["readability"], "readable", "1")
    colon += [
        row | {"source": "unreadable frames"} for row in where(sets["readability"], "readable", "0") if is_lit(row)
    ]
    return (
        labelled(colon, "colonoscopy")
        + labelled(where(sets["findings"], "organ", "upper"), "gastroscopy")
        + labelled(
            some(sets["capsule"], 200)
            + some(where(sets["capsule"], "bleeding", "1"), 90)
            + some_of_each_group(where(sets["capsule"], "cleansing", "1", "2"), 3),
            "capsule",
        )
    )


def healthy_colon(sets: dict[str, list[Row]]) -> list[Row]:
    return [row | {"source": "Kvasir healthy colon"} for row in where(sets["findings"], "finding", *HEALTHY_COLON)]


def lesions(sets: dict[str, list[Row]]) -> list[Row]:
    quiet = [row | {"source": "HyperKvasir Mayo 0-1"} for row in where(sets["colitis"], "mayo", "0-1")]
    clear = some(sets["colitis"], 380) + quiet + healthy_colon(sets) + where(sets["polyps"], "polyp", "0")
    return labelled(where(sets["polyps"], "polyp", "1") + sets["histology"], "polyp") + labelled(clear, "none")


def histology(sets: dict[str, list[Row]]) -> list[Row]:
    """Pictures with lesions of both kinds are left out."""
    return [row | {"label": row["histology"]} for row in sets["histology"] if ";" not in row["histology"]]


def diagnosis(sets: dict[str, list[Row]]) -> list[Row]:
    colitis = [row for row in sets["colitis"] if row["mayo"] != "0-1"]
    polyps = [row for row in colon_stills(sets) if "mask" in row]
    colon = labelled(colitis, "K51") + labelled(polyps, "K63.5") + labelled(healthy_colon(sets), "none")
    upper = [
        row | {"label": "K22.7" if "barretts" in row["finding"] else "none"}
        for row in where(sets["findings"], "organ", "upper")
    ]
    # Every upper-GI picture without Barrett's is from one hospital. Colons show that other cameras alone are no sign.
    upper += labelled(some(polyps, 150) + some(colitis, 50), "none", stand_in=True)
    return [row | {"examination": "colonoscopy"} for row in colon] + [
        row | {"examination": "gastroscopy"} for row in upper
    ]


def cleansing(sets: dict[str, list[Row]]) -> list[Row]:
    """Blood is not dirt, so the bleeding frames, which have no score, stand in for fairly clean ones."""
    scored = [row | {"label": row["cleansing"]} for row in where(sets["capsule"], "bleeding", "0")]
    return scored + labelled(where(sets["capsule"], "bleeding", "1"), "4-5", stand_in=True)


def main(data: Path, out: Path) -> None:
    names = ["colitis", "histology", "polyps", "findings", "capsule", "readability"]
    sets = {name: read_set(data.resolve(), name) for name in names}
    out.mkdir(parents=True, exist_ok=True)
    for task in (examination, readability, view, mayo, lesions, histology, diagnosis, cleansing):
        with (out / f"{task.__name__}.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, COLUMNS, extrasaction="ignore")
            writer.writeheader()
            writer.writerows({(row["file"], row.get("examination")): row for row in task(sets)}.values())


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
