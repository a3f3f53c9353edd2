"""Faces, rooms and pages reach neither the console nor an export, even from a result that kept them."""

import csv
import json
import re
from html import unescape
from zipfile import ZipFile

import numpy as np
from matplotlib.cbook import get_sample_data

from analyzers.findings import timeline_name
from analyzers.frames.evidence import as_jpeg
from analyzers.media.frames import resize
from analyzers.media.pictures import read_picture
from tests.support import objects
from tests.support.console import logged_in
from tests.support.findings import SIZE, stills
from tests.support.requirements import real


def as_stored_by_0_2_2(folder, pictures):
    """It kept a picture of every still, and did not say which of them are endoscopy."""
    report = folder / "report.json"
    stored = json.loads(re.sub(r',"has_picture":\w+', "", report.read_text()))
    stored["withdrawal"] = stored.pop("retraction")
    for finding in stored["findings"]["findings"]:
        del finding["id"], finding["note_kinds"]
    report.write_text(json.dumps(stored))
    with ZipFile(folder / "timeline.zip", "a") as archive:
        for name in pictures.keys() - archive.namelist():
            archive.writestr(name, as_jpeg(pictures[name]))


def test_an_older_results_face_is_not_shown_and_only_its_colon_is_exported(running_node, tmp_path):
    node = running_node
    face = objects.load(get_sample_data("grace_hopper.jpg", asfileobj=False), SIZE)
    colon, upper = stills(real("findings", 4, finding="cecum")), stills(real("findings", 3, finding="pylorus"))
    portrait = objects.still(face, InstanceNumber=9)
    node.push(*colon, *upper, portrait)
    node.reaches("delivered")
    (folder,) = (file.parent for file in node.data.rglob("timeline.zip"))
    name = timeline_name(portrait.SOPInstanceUID, 1)
    with ZipFile(folder / "timeline.zip") as archive:
        assert (len(archive.namelist()), name in archive.namelist()) == (7, False)
    as_stored_by_0_2_2(folder, {name: face})

    client = logged_in(node)
    points = json.loads(unescape(re.search(r"data-points='(.*?)'", client.get("/studies/1").text)[1]))
    assert [bool(point["picture"]) for point in points] == [True] * 4 + [False]
    answers = [client.get(f"/studies/1/versions/1/timeline/{one}").status for one in (points[0]["picture"], name)]
    assert answers == [200, 404]

    client.sign()
    done = node.command("export", "--out", tmp_path / "export")
    assert "Pictures withheld, as text may still show in them: 0." in done.stdout
    with (tmp_path / "export/diagnosis.csv").open() as file:
        exported = [read_picture(tmp_path / "export" / row["file"]) for row in csv.DictReader(file)]
    colours = np.array([resize(picture, 1, 1) for picture in (face, *exported)], int)
    assert len(exported) == 4
    assert np.abs(colours[1:] - colours[0]).max(axis=-1).min() > 20
