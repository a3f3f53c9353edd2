import subprocess
from dataclasses import replace

import pytest
from PIL import Image
from pydicom import dcmread

from analyzers.findings import Problem
from analyzers.media.header import read_header
from analyzers.media.sources import Source
from conformance.validators import dciodvfy_errors, dsrdump_errors, pixelmed_errors, sr_errors
from dicom_node.files.wrap import PlainStudy, plain_sources, write_dicom
from reporting.sr import structured_report
from tests.support import objects
from tests.support.reports import graded, not_assessable, report_on
from tests.support.requirements import program

VIDEO = objects.video(b"00", 50, 64, 64)
PROBLEM = Problem(sop_instance_uid="1.2.9", reason="it is truncated")
SLOPPY = {
    "odd values": {
        "PatientSex": "U",
        "PatientBirthDate": "00000000",
        "StudyTime": "10:10:10",
        "StudyDate": "2026-01-05",
    },
    "nothing optional": dict.fromkeys(
        (
            "PatientName",
            "PatientBirthDate",
            "PatientSex",
            "AccessionNumber",
            "StudyDate",
            "StudyTime",
            "Modality",
            "SeriesInstanceUID",
        )
    ),
    "latin-1": {"SpecificCharacterSet": "ISO_IR 100", "PatientName": "Müller^Jörg", "Modality": "OT"},
    "cyrillic": {"SpecificCharacterSet": "ISO_IR 144", "PatientName": "Иванов^Иван", "TimezoneOffsetFromUTC": "+0300"},
    "japanese": {"SpecificCharacterSet": ["", "ISO 2022 IR 87"], "PatientName": "Yamada^Tarou=山田^太郎=やまだ^たろう"},
}


def written(report, folder):
    (path := folder / "sr.dcm").write_bytes(structured_report(report))
    return path


@pytest.mark.parametrize(
    "report",
    [
        report_on(VIDEO, [graded(VIDEO, 17)], replaces=["1.2.3.98"], version=2),
        report_on(VIDEO, [not_assessable()], [PROBLEM]),
        replace(report_on(VIDEO, []), replaces=["1.2.3.98"], retraction="wrong patient"),
    ],
    ids=["graded", "not assessable", "retracted"],
)
def test_three_validators_find_no_error(report, tmp_path):
    assert sr_errors(written(report, tmp_path)) == []


def test_each_validator_does_find_an_error_in_a_broken_report(tmp_path):
    document = dcmread(path := written(report_on(VIDEO), tmp_path))
    del document.CompletionFlag
    document.ContentSequence[-3].ConceptCodeSequence[0].CodeValue = "73761001"
    document.save_as(path)
    assert all(errors(path) for errors in (dciodvfy_errors, dsrdump_errors, pixelmed_errors))


@pytest.mark.parametrize("name", SLOPPY)
def test_a_sloppy_header_gives_a_valid_report_for_the_same_patient(name, tmp_path):
    source = read_header(objects.save(objects.still(**SLOPPY[name]), tmp_path))
    path = written(report_on(source), tmp_path)
    assert dciodvfy_errors(path) + dsrdump_errors(path) == []
    assert dcmread(path).PatientName == SLOPPY[name].get("PatientName", source.get("PatientName")) or not source.get(
        "PatientName"
    )


def test_wrapped_files_are_valid_dicom(tmp_path):
    Image.fromarray(objects.drawn_colon()).save(tmp_path / "a.jpg")
    (tmp_path / "b.mp4").write_bytes(objects.encode([objects.drawn_colon()] * 3))
    for source in plain_sources([tmp_path / "a.jpg", tmp_path / "b.mp4"], PlainStudy()):
        write_dicom(source, tmp_path / "wrapped.dcm")
        assert dciodvfy_errors(tmp_path / "wrapped.dcm") == []


@pytest.mark.parametrize(
    "command",
    ["dcmcjpeg +e1", "dcmcjpeg +el", "dcmcjpeg +eb", "dcmcjpeg +eb +cr", "dcmcjpls", "dcmcrle", "dcmconv +tb"],
)
def test_stills_compressed_by_dcmtk_decode_to_the_same_picture(command, tmp_path):
    name, *options = command.split()
    path = tmp_path / "compressed.dcm"
    subprocess.run([program(name), *options, objects.save(objects.still(), tmp_path), path], check=True)
    decoded = next(Source(path, read_header(path)).frames()).pixels()
    assert abs(decoded.astype(int) - objects.drawn_colon()).mean() < 2
