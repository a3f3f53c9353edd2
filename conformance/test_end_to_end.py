"""DCMTK sends real pictures, Orthanc is the PACS, and python-hl7 reads what the EHR got."""

import subprocess

import pytest
from pydicom import dcmread, uid

from conformance.validators import sr_errors
from tests.support import objects
from tests.support.node import parse
from tests.support.reports import items, numbers, observations
from tests.support.requirements import data, program, real


def dcmsend(port, title, paths):
    subprocess.run([program("dcmsend"), "-aec", title, "127.0.0.1", str(port), *paths], check=True, timeout=120)


def colonoscopy_video():
    return [objects.video((data() / "videos/colonoscopy.mp4").read_bytes(), 228, 576, 720)]


def colitis_stills():
    paths = real("colitis", 3, mayo="1") + real("colitis", 3, mayo="3")
    stills = [objects.jpeg_frames([objects.load(path)], NumberOfFrames=None) for path in paths]
    for still in stills:
        still.SOPClassUID = uid.VLEndoscopicImageStorage
    return stills


@pytest.mark.parametrize(("make", "grades"), [(colonoscopy_video, {0, 1}), (colitis_stills, {3})])
def test_a_pushed_study_comes_back_graded(node, orthanc, tmp_path, make, grades):
    datasets = make()
    paths = [objects.save(dataset, tmp_path / "sent") for dataset in datasets]
    node.configure(pacs={"port": orthanc.port}, studies={"quiet_seconds": 1}).start()
    dcmsend(orthanc.port, "PACS", paths)
    dcmsend(node.port, "ENDONODE", paths)
    node.reaches("delivered")

    (stored,) = orthanc.reports_of("1.2.3")
    (path := tmp_path / "sr.dcm").write_bytes(stored)
    assert len(orthanc.find("Study")) == 1
    assert sr_errors(path) == []
    (grade,) = numbers(dcmread(path), "MAYO")
    assert grade in grades
    cited = {
        item.ReferencedSOPSequence[0].ReferencedSOPInstanceUID
        for item in items(dcmread(path))
        if item.ValueType == "IMAGE"
    }
    assert cited
    assert cited <= {dataset.SOPInstanceUID for dataset in datasets}

    (message,) = map(parse, node.ehr.messages)
    assert (message["PID.F3"], message["OBR.F18"], message["OBR.F25"]) == ("PID-4711", "ACC-0815", "R")
    assert float(str(observations(message, "MAYO")[1][5])) == grade


def test_dcmtk_echoes_the_node_and_the_node_checks_orthanc(node, orthanc):
    node.configure(pacs={"port": orthanc.port}).start()
    assert subprocess.run([program("echoscu"), "-aec", "ENDONODE", "127.0.0.1", str(node.port)]).returncode == 0
    assert node.command("check").returncode == 0
