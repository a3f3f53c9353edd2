import hashlib
import os
import resource
import socket
import stat
import struct
import threading
from pathlib import Path

import pytest
from pydicom import dcmread, uid
from pynetdicom import _config, build_context
from pynetdicom.sop_class import Verification

from tests.support import objects
from tests.support.node import stall_after, wait_for
from tests.support.objects import large_still
from tests.support.reports import numbers, text_of

REQUIRED_SYNTAXES = [
    *(f"1.2.840.10008.1.2.4.{number}" for number in (50, 70, 80, 81, 90, 91, *range(100, 109))),
    *(f"1.2.840.10008.1.2.4.{number}.1" for number in range(100, 107)),
    *("1.2.840.10008.1.2", "1.2.840.10008.1.2.1", "1.2.840.10008.1.2.2", "1.2.840.10008.1.2.5"),
]


@pytest.fixture
def study():
    return uid.generate_uid()


def reports_for(node, study):
    return [report for report in node.pacs.reports if report.StudyInstanceUID == study]


def test_echo(shared_node):
    with shared_node.association([build_context(Verification)]) as association:
        assert association.send_c_echo().Status == 0


@pytest.mark.parametrize("suffix", ["77.1.1", "77.1.1.1", "7", "7.4", "77.1.4", "77.1.4.1"])
def test_every_class_is_accepted_in_every_syntax_offered_alone(shared_node, suffix):
    contexts = [build_context(f"1.2.840.10008.5.1.4.1.1.{suffix}", syntax) for syntax in REQUIRED_SYNTAXES]
    with shared_node.association(contexts) as association:
        assert [context.transfer_syntax[0] for context in association.accepted_contexts] == REQUIRED_SYNTAXES


def test_each_context_gets_the_senders_first_syntax_that_suits_its_class(shared_node):
    still, video = uid.VLEndoscopicImageStorage, uid.VideoEndoscopicImageStorage
    either = uid.MultiFrameTrueColorSecondaryCaptureImageStorage
    plain, jpeg, h264, mpeg2 = uid.ImplicitVRLittleEndian, uid.JPEGBaseline8Bit, uid.MPEG4HP41, uid.MPEG2MPML
    cases = [
        (still, [jpeg, h264], jpeg),
        (still, [h264, plain], plain),
        (still, [uid.ExplicitVRLittleEndian, jpeg], uid.ExplicitVRLittleEndian),
        (uid.SecondaryCaptureImageStorage, [uid.JPEG2000MC, jpeg, uid.JPEGLosslessSV1], jpeg),
        (video, [h264, mpeg2], h264),
        (video, [mpeg2, h264], mpeg2),
        (video, [plain, h264], h264),
        (video, [jpeg, h264], h264),
        (video, [plain, jpeg], jpeg),
        (either, [jpeg, h264], jpeg),
        (either, [plain, h264, jpeg], h264),
        (either, [plain, jpeg], plain),
    ]
    with shared_node.association([build_context(kind, offered) for kind, offered, _ in cases]) as association:
        assert [one.transfer_syntax[0] for one in association.accepted_contexts] == [chosen for *_, chosen in cases]


def test_an_instance_uid_that_is_too_long_is_graded_and_logged_and_not_cited(shared_node, study, monkeypatch):
    monkeypatch.setitem(_config.VALIDATORS, "UI", lambda _: (True, ""))
    long, absurd = ("1.2." + "7" * count for count in (65, 300))
    assert shared_node.push(objects.still(StudyInstanceUID="1.9", SOPInstanceUID=absurd)) == [0xC000]
    assert shared_node.push(objects.still(StudyInstanceUID=study, SOPInstanceUID=long)) == [0]
    shared_node.reaches("delivered", study)
    (report,) = reports_for(shared_node, study)
    assert numbers(report, "MAYO")
    assert max(len(element.value) for element in report.iterall() if element.VR == "UI") <= 64
    assert "more than 64 characters" in shared_node.log


def test_an_aborted_association_leaves_a_log_line(shared_node):
    before = shared_node.log.count("was aborted")
    with shared_node.association([build_context(Verification)]) as association:
        association.abort()
    assert wait_for(lambda: shared_node.log.count("was aborted") > before)


def test_sequences_nested_too_deep_are_refused_and_the_study_says_so(shared_node, study, tmp_path, monkeypatch):
    monkeypatch.setattr(_config, "STORE_SEND_CHUNKED_DATASET", True)
    dataset, nested = objects.still(StudyInstanceUID=study), b""
    for _ in range(150):
        item = struct.pack("<HHL", 0xFFFE, 0xE000, len(nested)) + nested
        nested = struct.pack("<HH2sHL", 0x0040, 0xA730, b"SQ", 0, len(item)) + item
    path = objects.save(dataset, tmp_path)
    path.write_bytes(path.read_bytes().replace(b"\xe0\x7f\x10\x00OB", nested + b"\xe0\x7f\x10\x00OB", 1))
    with shared_node.association([build_context(dataset.SOPClassUID, uid.ExplicitVRLittleEndian)]) as association:
        answer = association.send_c_store(path)
    assert (answer.Status, "nested" in answer.ErrorComment) == (0xC000, True)
    shared_node.push(objects.still(StudyInstanceUID=study))
    shared_node.reaches("delivered", study)
    assert f"{dataset.SOPInstanceUID}: it was refused" in text_of(reports_for(shared_node, study)[-1])


def test_a_deflated_object_is_graded_and_known_when_it_comes_again(shared_node, study):
    first, other = (objects.still(objects.drawn_colon(share), StudyInstanceUID=study) for share in (0.9, 0.8))
    other.SOPInstanceUID = first.SOPInstanceUID
    first.file_meta.TransferSyntaxUID = other.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    before = len(shared_node.stored_files())
    assert shared_node.push(first, other, first) == [0, 0, 0]
    shared_node.reaches("delivered", study)
    assert numbers(reports_for(shared_node, study)[-1], "MAYO")
    assert len(shared_node.stored_files()) == before + 2


def test_the_same_object_again_gives_no_new_result(shared_node, study):
    dataset = objects.still(StudyInstanceUID=study)
    shared_node.push(dataset)
    shared_node.reaches("delivered", study)
    dataset.StationName = "COERCED"
    assert shared_node.push(dataset) == [0]
    assert shared_node.statuses()[study].state == "delivered"
    assert len(reports_for(shared_node, study)) == 1


def test_a_late_object_gives_one_superseding_result(shared_node, study):
    for version in (1, 2):
        shared_node.push(objects.still(StudyInstanceUID=study))
        shared_node.reaches("delivered", study)
        assert len(reports_for(shared_node, study)) == version
    first, second = reports_for(shared_node, study)
    earlier = second.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence[0]
    assert earlier.ReferencedSOPInstanceUID == first.SOPInstanceUID != second.SOPInstanceUID


def test_the_nodes_own_report_coming_back_starts_nothing(shared_node, study):
    shared_node.push(objects.still(StudyInstanceUID=study))
    shared_node.reaches("delivered", study)
    picture = objects.still(StudyInstanceUID=study, Manufacturer="endonode", ManufacturerModelName="endonode")
    assert shared_node.push(reports_for(shared_node, study)[0], picture) == [0, 0]
    assert shared_node.statuses()[study].state == "delivered"


def test_a_slow_transfer_keeps_its_own_study_open_and_no_other(shared_node, study):
    other, slow = uid.generate_uid(), large_still(StudyInstanceUID=study)
    with shared_node.association([build_context(slow.SOPClassUID, uid.ExplicitVRLittleEndian)]) as association:
        resume = stall_after(association, 2)
        sender = threading.Thread(target=association.send_c_store, args=[slow])
        sender.start()
        wait_for(lambda: any(shared_node.data.glob("incoming/*")))
        shared_node.push(objects.still(StudyInstanceUID=study), objects.still(StudyInstanceUID=other))
        shared_node.reaches("delivered", other)
        assert shared_node.statuses()[study].state == "receiving"
        resume.set()
        sender.join()
    shared_node.reaches("delivered", study)
    assert len(reports_for(shared_node, study)) == 1


def test_a_sender_that_dies_leaves_nothing_behind(shared_node, study):
    dataset = large_still(StudyInstanceUID=study)
    with shared_node.association([build_context(dataset.SOPClassUID, uid.ExplicitVRLittleEndian)]) as association:
        resume = stall_after(association, 2)
        sender = threading.Thread(target=association.send_c_store, args=[dataset])
        sender.start()
        wait_for(lambda: any(shared_node.data.glob("incoming/*")))
        association.dul.socket.socket.shutdown(socket.SHUT_RDWR)
        resume.set()
        wait_for(lambda: not any(shared_node.data.glob("incoming/*")))
        sender.join()
    assert study not in shared_node.statuses()


def test_a_uid_never_becomes_a_path(shared_node):
    hostile = "../../../escaped"
    assert shared_node.push(objects.still(StudyInstanceUID=hostile, SeriesInstanceUID="/x", SOPInstanceUID="../y")) == [
        0
    ]
    wait_for(lambda: shared_node.statuses()[hostile].state in ("delivered", "parked"))
    assert not [path for path in shared_node.folder.parent.rglob("*") if path.stem in ("escaped", "y")]


def test_an_object_without_a_study_is_refused(shared_node):
    assert shared_node.push(objects.still(StudyInstanceUID=None)) == [0xC000]


def test_a_frame_past_the_limit_is_refused_and_the_study_says_so(shared_node, study):
    huge = objects.still(StudyInstanceUID=study, Rows=50000, Columns=50000)
    assert shared_node.push(objects.still(StudyInstanceUID=study), huge) == [0, 0xC000]
    shared_node.reaches("delivered", study)
    assert f"{huge.SOPInstanceUID}: it was refused" in text_of(reports_for(shared_node, study)[-1])


def test_a_pdu_of_absurd_length_ends_its_connection_only(shared_node):
    with socket.create_connection(("127.0.0.1", shared_node.port), timeout=10) as connection:
        connection.sendall(struct.pack(">BBL", 1, 0, 2**32 - 1))
        assert connection.recv(99) == b""
    test_echo(shared_node)


def test_data_is_for_the_owner_only(shared_node, study):
    shared_node.push(objects.still(StudyInstanceUID=study))
    shared_node.reaches("delivered", study)
    paths = [shared_node.data, *shared_node.data.rglob("*")]
    assert [path for path in paths if path.exists() and stat.S_IMODE(path.stat().st_mode) & 0o077] == []


def peak_megabytes(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def digest_of_last(path, count):
    with path.open("rb") as file:
        file.seek(-count, os.SEEK_END)
        return hashlib.file_digest(file, "sha256").digest()


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="peak memory is read from /proc")
def test_a_gibibyte_arrives_intact_in_flat_memory(node, tmp_path):
    pixel_bytes = objects.write_large_video(tmp_path / "large.dcm", 1)
    node.start()
    before = peak_megabytes(node.process.pid)
    assert node.command("send", tmp_path / "large.dcm").returncode == 0
    node.reaches("delivered")
    (stored,) = node.stored_files()
    assert digest_of_last(stored, pixel_bytes) == digest_of_last(tmp_path / "large.dcm", pixel_bytes)
    assert peak_megabytes(node.process.pid) < before + 80
    assert peak_megabytes(node.worker_pid) < 2000
    assert "INCOMPLETE" not in text_of(node.pacs.reports[0])
    stored.unlink()


def test_an_object_past_the_size_limit_is_refused_and_not_kept(node):
    node.configure(dicom={"max_object_gb": 0.002}).start()
    assert node.push(large_still()) == [0xC000]
    node.reaches("refused", saying="past the limit of 0.002 GB")
    assert not node.stored_files()


def test_a_disk_below_its_reserve_refuses_with_a700(node):
    node.configure(storage={"reserve_gb": 10**7}).start()
    assert node.push(objects.still(), large_still()) == [0xA700, 0xA700]
    assert not node.stored_files()


def test_a_write_that_fails_is_refused_with_a700_and_the_resend_completes_the_study(node):
    node.start()
    small, large = objects.still(), large_still()
    unlimited = resource.prlimit(node.process.pid, resource.RLIMIT_FSIZE, (3_000_000, resource.RLIM_INFINITY))
    assert node.push(small, large) == [0, 0xA700]
    node.reaches("delivered")
    assert "the node's disk is full" in text_of(node.pacs.reports[-1])
    resource.prlimit(node.process.pid, resource.RLIMIT_FSIZE, unlimited)
    assert node.push(large) == [0]
    node.reaches("delivered")
    assert "INCOMPLETE" not in text_of(node.pacs.reports[-1])
    assert {dcmread(path).PixelData for path in node.stored_files()} == {small.PixelData, large.PixelData}


def test_associations_past_the_limit_are_told_to_try_later(node):
    node.configure(dicom={"max_associations": 1}).start()
    contexts = [build_context(Verification)]
    with node.association(contexts) as first, node.association(contexts) as second:
        assert first.is_established
        assert (second.is_rejected, second.acceptor.primitive.result) == (True, 0x02)
