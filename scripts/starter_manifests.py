"""Write the manifests of the starter models: python scripts/starter_manifests.py DATA OUT.

DATA holds the public sets in the layout that docs/models.md describes.
"""

import csv
import random
import sys
from collections import defaultdict
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw

Row = dict[str, str]
COLUMNS = ["file", "label", "group", "fold", "source", "mask", "examination", "stand_in"]
SOURCES = {"colitis": "HyperKvasir colitis", "histology": "BKAI-IGH", "capsule": "WCEBleedGen"}
HEALTHY_COLON = {"cecum", "normal", "normal-cecum", "bbps-2-3", "retroflex-rectum"}
STOOL = {"bbps-0-1", "impacted-stool"}
LOOK_ALIKES = {"ileum", "dyed-resection-margins", "pylorus", "normal-pylorus", "retroflex-stomach"}
STOOL_LABELS = Path(__file__).with_name("stool_labels.csv")
"""Model-labelled outlines of stool, in percent of the picture, and pictures without any."""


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


def sequence_frames(clips: list[Row], out: Path) -> list[Row]:
    """Frames of the clips as files. A polyp gets the ellipse in its box as a mask."""
    boxes = defaultdict(list)
    with Path(clips[0]["file"]).with_name("boxes.csv").open() as file:
        for box in csv.DictReader(file):
            left, top, width, height = (int(box[name]) for name in ("left", "top", "width", "height"))
            boxes[box["file"], int(box["frame"])].append((left, top, left + width, top + height))
    rows = []
    for clip in clips:
        name = Path(clip["file"]).name
        with av.open(clip["file"]) as video:
            for number, frame in enumerate(video.decode(video=0), start=1):
                here = boxes[name, number]
                # Next to a frame with a box, a polyp may be in view without one.
                if number % (6 if here else 2) or (not here and any(boxes[name, number + by] for by in (-2, -1, 1, 2))):
                    continue
                row = clip | {"file": str(out / f"{name}-{number}.png"), "polyp": str(int(bool(here)))}
                Image.fromarray(frame.to_ndarray(format="rgb24")).save(row["file"], compress_level=1)
                if here:
                    mask, row["mask"] = Image.new("L", (frame.width, frame.height)), f"{row['file']}-mask.png"
                    for corners in here:
                        ImageDraw.Draw(mask).ellipse(corners, 255)
                    mask.save(row["mask"])
                rows.append(row)
    return rows


def stool_pictures(sets: dict[str, list[Row]], data: Path, out: Path) -> list[Row]:
    """The pictures that STOOL_LABELS lists, with its outlines as masks."""
    by_file = {row["file"]: row for members in sets.values() for row in members}
    rows: list[Row] = []
    with STOOL_LABELS.open() as file:
        for given in csv.DictReader(file):
            row = by_file[str(data / given["file"])] | {"label": given["label"]}
            row["stand_in"] = str(1 - int(given["looked_at"]))
            if given["outlines"]:
                with Image.open(row["file"]) as picture:
                    mask, row["mask"] = Image.new("L", picture.size), str(out / f"stool-{len(rows)}-mask.png")
                for outline in given["outlines"].split(";"):
                    points = np.array([point.split(":") for point in outline.split()], float) / 100 * mask.size
                    ImageDraw.Draw(mask).polygon(points.ravel().tolist(), 255)
                mask.save(row["mask"])
            rows.append(row)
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


def without_disease(sets: dict[str, list[Row]]) -> list[Row]:
    """Colons without a polyp or colitis, clean or not."""
    plain_clips = where(sets["frames"], "frames_with_polyp", "0")
    soiled = sets["stool"] + where(sets["findings"], "finding", *STOOL)
    return healthy_colon(sets) + some(where(sets["healthy"], "polyp", "0"), 600) + plain_clips + soiled


def mayo(sets: dict[str, list[Row]]) -> list[Row]:
    """No public set here has Mayo 0, so colons without disease, and those with polyps, stand in for it."""
    polyps = where(sets["polyps"], "polyp", "1")
    healthy = without_disease(sets) + where(sets["healthy"], "polyp", "1") + some(sets["histology"], 300)
    healthy += some(where(polyps, "source", "Kvasir-SEG"), 600) + some(where(polyps, "source", "PolypGen"), 300)
    healthy += some_of_each_group(where(sets["readability"], "view", "white-light"), 5)
    healthy += [row | {"source": "dyed polyps"} for row in where(sets["findings"], "finding", "dyed-lifted-polyps")]
    return [row | {"label": row["mayo"]} for row in sets["colitis"]] + labelled(healthy, "0", stand_in=True)


def stool(sets: dict[str, list[Row]]) -> list[Row]:
    return sets["stool labels"]


def boston(sets: dict[str, list[Row]]) -> list[Row]:
    scored = where(sets["findings"], "finding", "bbps-0-1", "bbps-2-3")
    given = [row | {"label": row["finding"].removeprefix("bbps-")} for row in scored]
    return given + [row | {"label": row["boston"]} for row in sets["stool"]]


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
    """Colitis only stands in for no polyp, as some pictures show pseudopolyps."""
    clear = without_disease(sets) + where(sets["polyps"], "polyp", "0") + where(sets["frames"], "polyp", "0")
    clear += where(sets["findings"], "finding", *LOOK_ALIKES)
    return (
        labelled(where(sets["polyps"], "polyp", "1") + sets["histology"], "polyp")
        + labelled(where(sets["frames"], "polyp", "1"), "polyp", stand_in=True)
        + labelled(clear, "none")
        + labelled(some(sets["colitis"], 250) + where(sets["colitis"], "mayo", "0-1"), "none", stand_in=True)
    )


def histology(sets: dict[str, list[Row]]) -> list[Row]:
    """Pictures with lesions of both kinds are left out."""
    return [row | {"label": row["histology"]} for row in sets["histology"] if ";" not in row["histology"]]


def diagnosis(sets: dict[str, list[Row]]) -> list[Row]:
    colitis = [row for row in sets["colitis"] if row["mayo"] != "0-1"]
    polyps = [row for row in colon_stills(sets) if "mask" in row]
    polyps += where(sets["healthy"], "polyp", "1")
    colon = labelled(colitis, "K51") + labelled(polyps, "K63.5") + labelled(without_disease(sets), "none")
    return [row | {"examination": "colonoscopy"} for row in colon]


def cleansing(sets: dict[str, list[Row]]) -> list[Row]:
    """Blood is not dirt, so the bleeding frames, which have no score, stand in for fairly clean ones."""
    scored = [row | {"label": row["cleansing"]} for row in where(sets["capsule"], "bleeding", "0")]
    return scored + labelled(where(sets["capsule"], "bleeding", "1"), "4-5", stand_in=True)


def main(data: Path, out: Path) -> None:
    names = ["colitis", "histology", "polyps", "findings", "capsule", "readability", "healthy", "stool", "sequences"]
    sets = {name: read_set(data, name) for name in names}
    (pictures := out / "pictures").mkdir(parents=True, exist_ok=True)
    sets |= {
        "frames": sequence_frames(sets["sequences"], pictures),
        "stool labels": stool_pictures(sets, data, pictures),
    }
    for task in (examination, readability, view, stool, boston, mayo, lesions, histology, diagnosis, cleansing):
        with (out / f"{task.__name__}.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, COLUMNS, extrasaction="ignore")
            writer.writeheader()
            writer.writerows({(row["file"], row.get("examination")): row for row in task(sets)}.values())


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
