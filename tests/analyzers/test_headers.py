"""DICOM in every encoding that pydicom reads, and headers that are past the limits or untrue."""

import io
import struct
import tracemalloc
import zlib

import numpy as np
import pytest
from pydicom import dcmread, uid
from pydicom.dataelem import RawDataElement
from pydicom.encaps import encapsulate
from pydicom.pixels import convert_color_space

from analyzers.errors import MediaError
from analyzers.media.header import check_header_dimensions, items_in, read_header
from analyzers.media.sources import Source
from dicom_node.files.sender import _as_dicom
from tests.support import files, objects

PICTURE = files.corners()
IMPLICIT, EXPLICIT, BIG = uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.ExplicitVRBigEndian
DEFLATED = uid.DeflatedExplicitVRLittleEndian


def split(dataset, syntax):
    """The preamble with the meta group, and the data set."""
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.save_as(file := io.BytesIO(), enforce_file_format=True)
    data = file.getvalue()
    end = 144 + int.from_bytes(data[140:144], "little")
    return data[:end], data[end:]


def written(tmp_path, data):
    (path := tmp_path / "object").write_bytes(data)
    return path


def pixels_in(path):
    return [frame.pixels() for frame in Source(path, read_header(path)).frames()]


@pytest.mark.parametrize(
    ("label", "body", "skipped"),
    [
        *((None, body, 0) for body in (IMPLICIT, EXPLICIT, BIG)),
        (EXPLICIT, EXPLICIT, 132),
        (EXPLICIT, IMPLICIT, 0),
        (IMPLICIT, EXPLICIT, 0),
        (DEFLATED, DEFLATED, 0),
    ],
)
def test_an_unusual_encoding_is_read_and_is_sent_under_its_true_name(tmp_path, label, body, skipped):
    dataset = objects.still(PICTURE, NumberOfFrames=2)
    dataset.PixelData += PICTURE[::-1].tobytes()
    path = written(tmp_path, (split(dataset, label)[0][skipped:] if label else b"") + split(dataset, body)[1])
    assert np.array_equal(pixels_in(path), [PICTURE, PICTURE[::-1]])
    sent = dcmread(_as_dicom(Source(path, read_header(path)), tmp_path / "sent")[0])
    assert sent.file_meta.TransferSyntaxUID == (EXPLICIT if body == DEFLATED else body)
    assert sent.file_meta.MediaStorageSOPInstanceUID == dataset.SOPInstanceUID
    assert np.array_equal(sent.pixel_array, [PICTURE, PICTURE[::-1]])


def test_big_endian_bytes_in_words_are_swapped(tmp_path):
    dataset = objects.still(PICTURE)
    dataset.add_new("PixelData", "OW", np.frombuffer(PICTURE.tobytes(), "u2").byteswap().tobytes())
    assert np.array_equal(pixels_in(written(tmp_path, b"".join(split(dataset, BIG)))), [PICTURE])


@pytest.mark.parametrize("syntax", [IMPLICIT, EXPLICIT, DEFLATED])
def test_names_stay_undecoded(tmp_path, syntax):
    header = read_header(written(tmp_path, b"".join(split(objects.still(PICTURE), syntax))))
    assert all(isinstance(header.get_item(name), RawDataElement) for name in ("PatientName", "PatientID"))


def test_a_deflated_file_that_is_cut_short_is_truncated(tmp_path):
    path = written(tmp_path, b"".join(split(objects.still(), DEFLATED))[:-999])
    with pytest.raises(MediaError, match="truncated"):
        pixels_in(path)


def test_a_deflated_header_stops_at_its_limit(tmp_path):
    meta, _ = split(objects.still(PICTURE), DEFLATED)
    packer = zlib.compressobj(1, wbits=-15)
    body = packer.compress(struct.pack("<HH2sHL", 9, 0x1000, b"OB", 0, 10**8))
    path = written(tmp_path, meta + body + b"".join(packer.compress(bytes(10**6)) for _ in range(100)) + packer.flush())
    with pytest.raises(MediaError, match="inflates past the limit of 16 MB"):
        read_header(path)


def test_deflated_pixels_are_not_inflated_for_the_header_and_have_a_limit(tmp_path):
    path = written(tmp_path, b"".join(split(objects.still(files.flat(0, 4000, 3000), NumberOfFrames=99), DEFLATED)))
    tracemalloc.start()
    header = read_header(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3e6
    with pytest.raises(MediaError, match="inflates past the limit of 2,000 MB"):
        check_header_dimensions(header)


def nested(depth, syntax, lengths, filler=0):
    order, undefined = ">" if syntax == BIG else "<", 2**32 - 1

    def element(group, number, vr, length):
        is_bare = syntax == IMPLICIT or group == 0xFFFE
        return struct.pack(f"{order}HH", group, number) + (b"" if is_bare else vr) + struct.pack(f"{order}L", length)

    data = element(0x41, 0x1000, b"OB\0\0", filler) + bytes(filler)
    for level in range(depth):
        is_stated = {"stated": True, "undefined": False, "mixed": level % 2}[lengths]
        item = element(0xFFFE, 0xE000, b"", len(data) if is_stated else undefined) + data
        item += b"" if is_stated else element(0xFFFE, 0xE00D, b"", 0)
        data = element(0x40, 0xA730, b"SQ\0\0", len(item) if is_stated else undefined) + item
        data += b"" if is_stated else element(0xFFFE, 0xE0DD, b"", 0)
    dataset = objects.still(PICTURE)
    del dataset.PixelData
    return b"".join(split(dataset, syntax)) + data + element(0x7FE0, 0x10, b"OB\0\0", PICTURE.size) + PICTURE.tobytes()


@pytest.mark.parametrize("lengths", ["stated", "undefined", "mixed"])
@pytest.mark.parametrize(("syntax", "filler"), [(IMPLICIT, 0), (EXPLICIT, 0), (BIG, 0), (EXPLICIT, 5_000_000)])
def test_sequences_are_read_to_32_levels_and_refused_past_them(tmp_path, syntax, filler, lengths):
    path = written(tmp_path, nested(32, syntax, lengths, filler))
    assert np.array_equal(pixels_in(path), [PICTURE])
    assert len(items_in(read_header(path), "ContentSequence")) == 1
    for depth in (33, 150) if filler else (33, 150, 3000):
        with pytest.raises(MediaError, match="nested past the limit of 32 levels"):
            read_header(written(tmp_path, nested(depth, syntax, lengths, filler)))


@pytest.mark.parametrize(
    "untrue",
    [
        {"PhotometricInterpretation": "YBR_FULL_422"},
        {"Columns": 95},
        {"Rows": 32},
        {"Rows": 65},
        {"SamplesPerPixel": 1},
        {"NumberOfFrames": 2},
    ],
    ids=str,
)
def test_pixel_data_of_another_length_than_the_header_needs_is_named_and_not_graded(tmp_path, untrue):
    dataset = objects.still(PICTURE, DataSetTrailingPadding=bytes(99_000))
    dataset.update(untrue)
    with pytest.raises(MediaError, match="contradicts its header: it has 18,432 bytes"):
        next(objects.source(dataset, tmp_path).frames())


def test_padding_and_true_422_samples_contradict_nothing(tmp_path):
    dataset = objects.still(files.flat(), PhotometricInterpretation="YBR_FULL_422")
    luma, *chroma = convert_color_space(files.flat(), "RGB", "YBR_FULL")[0, 0]
    dataset.PixelData = bytes([luma, luma, *chroma]) * (96 * 32) + bytes(8)
    assert pixels_in(objects.save(dataset, tmp_path))[0][9, 9].tolist() == pytest.approx(files.PINK, abs=2)


@pytest.mark.parametrize("has_bot", [True, False])
def test_frames_that_the_header_leaves_out_are_read_and_named(tmp_path, has_bot):
    dataset = objects.jpeg_frames([files.flat()])
    dataset.PixelData = encapsulate([objects.jpeg(files.flat(level)) for level in (50, 100, 150)], 2, has_bot)
    levels = []
    with pytest.raises(MediaError, match="holds 3 frames, not 1"):
        for frame in objects.source(dataset, tmp_path).frames():
            levels.append(frame.pixels()[0, 0, 0])
    assert levels == [50, 100, 150]
