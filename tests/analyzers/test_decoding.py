import io
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import uid
from pydicom.encaps import encapsulate, itemize_fragment
from pydicom.pixels import convert_color_space

from analyzers.errors import MediaError
from analyzers.media.fragments import JoinedFragments, locate_fragments
from analyzers.media.header import read_header
from analyzers.media.sources import Source
from analyzers.media.windows import windows
from tests.support import objects
from tests.support.requirements import data

RED = (200, 60, 40)
END = struct.pack("<HHL", 0xFFFE, 0xE0DD, 0)


def flat(colour=RED):
    return np.full((64, 96, 3), colour, np.uint8)


def numbered(count):
    """Each frame's brightness tells its number."""
    return [flat((4 * number,) * 3) for number in range(1, count + 1)]


def number_shown(frame):
    return round(float(frame.pixels().mean()) / 4 + 0.2)


def frames_of(dataset, folder):
    return list(objects.source(dataset, folder).frames())


def assert_red(dataset, folder):
    (frame,) = frames_of(dataset, folder)
    assert frame.pixels().mean(axis=(0, 1)) == pytest.approx(RED, abs=4)


@given(st.lists(st.binary(max_size=40).map(lambda b: b * 2), min_size=1, max_size=8), st.data())
def test_fragments_read_as_one_stream_from_any_position(fragments, draw):
    file = io.BytesIO(b"".join(map(itemize_fragment, [b"", *fragments])) + END)
    stream, whole = io.BufferedReader(JoinedFragments(file, locate_fragments(file)), 7), b"".join(fragments)
    for start, length in draw.draw(st.lists(st.tuples(st.integers(0, len(whole) + 3), st.integers(0, 99)))):
        stream.seek(start)
        assert stream.read(length) == whole[start : start + length]
    assert stream.seek(0, io.SEEK_END) == len(whole)


@given(st.lists(st.binary(max_size=20).map(lambda b: b * 2), min_size=1, max_size=5), st.data())
def test_pixel_data_cut_anywhere_is_named_as_truncated(fragments, draw):
    whole = b"".join(map(itemize_fragment, [b"", *fragments])) + END
    with pytest.raises(MediaError, match="truncated"):
        locate_fragments(io.BytesIO(whole[: draw.draw(st.integers(0, len(whole) - 1))]))


@pytest.mark.parametrize(
    ("syntax", "fragments", "options"),
    [
        (uid.MPEG4HP41, 1, {}),
        (uid.MPEG4HP41F, 7, {"container": "mpegts", "audio": True}),
        (uid.MPEG4HP41, 1, {"container": "h264"}),
        (uid.MPEG2MPML, 1, {"codec": "mpeg2video", "container": "mpeg2video", "bf": "2"}),
        (uid.MPEG2MPHL, 1, {"codec": "mpeg2video", "container": "vob"}),
        (uid.HEVCMP51, 3, {"codec": "libx265"}),
    ],
)
def test_frame_numbers_and_times_are_those_of_the_stream(tmp_path, syntax, fragments, options):
    stream = objects.encode(numbered(50), 25, **options)
    frames = frames_of(objects.video(stream, 50, 64, 96, syntax, fragments), tmp_path)
    assert [number_shown(frame) for frame in frames] == [frame.number for frame in frames] == list(range(1, 51))
    assert [frame.seconds for frame in frames] == pytest.approx([index / 25 for index in range(50)], abs=0.002)


def test_windows_follow_timestamps_when_the_frame_rate_varies(tmp_path):
    times = [0, 0.2, 0.4, 1, 4.8, 5, 12, 12.2, 14]
    dataset = objects.video(objects.encode(numbered(9), 5, times=times, bf="0"), 9, 64, 96)
    assert [[frame.number for frame in window] for window in windows(frames_of(dataset, tmp_path))] == [
        [1, 4, 5],
        [6],
        [7, 9],
    ]


@pytest.mark.parametrize("table", [b"", b"\0\0\0\0"])
def test_an_offset_table_may_be_empty_or_hold_one_zero(tmp_path, table):
    stream = objects.encode(numbered(5))
    dataset = objects.video(stream, 5, 64, 96)
    dataset.PixelData = itemize_fragment(table) + itemize_fragment(stream + b"\0" * (len(stream) % 2))
    assert [number_shown(frame) for frame in frames_of(dataset, tmp_path)] == [1, 2, 3, 4, 5]


def test_three_jpeg_frames_in_five_fragments_without_a_table(tmp_path):
    first, second, third = (data + b"\0" * (len(data) % 2) for data in map(objects.jpeg, numbered(3)))
    dataset = objects.jpeg_frames(numbered(3))
    dataset.PixelData = b"".join(
        map(itemize_fragment, [b"", first[:200], first[200:], second, third[:100], third[100:]])
    )
    assert [number_shown(frame) for frame in frames_of(dataset, tmp_path)] == [1, 2, 3]


def without_marker(jpeg, marker):
    start = jpeg.index(marker)
    return jpeg[:start] + jpeg[start + 2 + int.from_bytes(jpeg[start + 2 : start + 4]) :]


def with_adobe_ycc_marker(jpeg):
    return jpeg[:2] + b"\xff\xee\x00\x0eAdobe\x00\x64\0\0\0\0\x01" + without_marker(jpeg, b"\xff\xe0")[2:]


@pytest.mark.parametrize("declared", ["RGB", "YBR_FULL_422", "YBR_FULL"])
@pytest.mark.parametrize(
    "stream",
    [
        objects.jpeg(flat()),
        objects.jpeg(flat(), subsampling=0),
        objects.jpeg(flat(), keep_rgb=True),
        without_marker(objects.jpeg(flat()), b"\xff\xe0"),
        with_adobe_ycc_marker(objects.jpeg(flat(), subsampling=0)),
    ],
    ids=["jfif", "jfif-444", "rgb", "unmarked-420", "adobe-ycc"],
)
def test_red_stays_red_whatever_the_header_says_of_a_jpeg(tmp_path, stream, declared):
    dataset = objects.jpeg_frames([flat()], PhotometricInterpretation=declared)
    dataset.PixelData = encapsulate([stream])
    assert_red(dataset, tmp_path)


def test_the_header_decides_for_a_jpeg_that_says_nothing(tmp_path):
    stream = without_marker(objects.jpeg(flat(), keep_rgb=True), b"\xff\xee")
    stream = stream.replace(b"R\x11\x00G\x11\x00B", b"\1\x11\x00\2\x11\x00\3").replace(b"\3R\0G\0B", b"\3\1\0\2\0\3")
    dataset = objects.jpeg_frames([flat()], PhotometricInterpretation="RGB")
    dataset.PixelData = encapsulate([stream])
    assert_red(dataset, tmp_path)


@pytest.mark.parametrize("planar", [0, 1])
@pytest.mark.parametrize("colours", ["RGB", "YBR_FULL"])
@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.ExplicitVRBigEndian])
def test_uncompressed_layouts(tmp_path, syntax, colours, planar):
    samples = convert_color_space(flat(), "RGB", colours)
    dataset = objects.still(samples, PhotometricInterpretation=colours, PlanarConfiguration=planar)
    dataset.PixelData = (samples.transpose(2, 0, 1) if planar else samples).tobytes()
    dataset.file_meta.TransferSyntaxUID = syntax
    assert_red(dataset, tmp_path)


@pytest.mark.parametrize("syntax", [uid.RLELossless, uid.JPEGLSLossless, uid.JPEG2000Lossless])
@pytest.mark.parametrize("colours", ["RGB", "YBR_FULL"])
def test_lossless_compressions(tmp_path, syntax, colours):
    dataset = objects.still(convert_color_space(flat(), "RGB", colours), PhotometricInterpretation=colours)
    dataset.compress(syntax)
    assert_red(dataset, tmp_path)


def test_a_missing_planar_configuration_means_interleaved(tmp_path):
    assert_red(objects.still(flat(), PlanarConfiguration=None), tmp_path)


def test_the_standards_own_test_pictures_agree_in_three_compressions():
    paths = sorted((data() / "dicom").glob("*.dcm"))
    lossy, *lossless = (next(Source(path, read_header(path)).frames()).pixels().astype(int) for path in paths)
    assert np.array_equal(*lossless)
    assert np.abs(lossy - lossless[0]).mean() < 3


@pytest.mark.parametrize(
    "dataset",
    [objects.still(flat()), objects.jpeg_frames(numbered(4)), objects.film(numbered(9))],
    ids=["uncompressed", "jpeg", "video"],
)
def test_a_file_cut_short_is_named_and_gives_no_frame(tmp_path, dataset):
    source = objects.source(dataset, tmp_path)
    source.path.write_bytes(source.path.read_bytes()[:-300])
    with pytest.raises(MediaError, match="truncated"):
        next(source.frames())


@pytest.mark.parametrize("syntax", [uid.RLELossless, uid.JPEGLSLossless, uid.JPEG2000Lossless, uid.JPEGBaseline8Bit])
def test_a_frame_cut_short_inside_a_whole_file_is_named(tmp_path, syntax):
    picture = objects.drawn_colon()
    dataset = objects.jpeg_frames([picture]) if syntax == uid.JPEGBaseline8Bit else objects.still(picture)
    if syntax != uid.JPEGBaseline8Bit:
        dataset.compress(syntax)
    dataset.PixelData = encapsulate([dataset.PixelData[20 : len(dataset.PixelData) // 2]])
    with pytest.raises(MediaError):
        frames_of(dataset, tmp_path)[0].pixels()


def test_a_stream_shorter_than_its_header_says_is_named(tmp_path):
    stream = objects.encode(numbered(20), container="mpegts")
    with pytest.raises(MediaError, match="ends after 20 of 60 frames"):
        frames_of(objects.video(stream, 60, 64, 96), tmp_path)


def test_damage_in_a_stream_is_named_and_the_damaged_frames_are_left_out(tmp_path):
    pictures = [np.roll(objects.drawn_colon(), 9 * shift, axis=0) for shift in range(30)]
    stream = bytearray(objects.encode(pictures, g="10", bf="0"))
    middle = len(stream) * 2 // 5
    stream[middle : middle + 3000] = np.random.default_rng(0).bytes(3000)
    numbers = []
    with pytest.raises(MediaError, match="corrupt"):
        for frame in objects.source(objects.video(bytes(stream), 30, 480, 480), tmp_path).frames():
            numbers.append(frame.number)
    assert {1, 10, 21, 30} <= set(numbers)
    assert 20 not in numbers


@pytest.mark.parametrize("stream", [b"no video at all" * 99, b"ffconcat version 1.0\nfile other.mp4\n"])
def test_a_stream_without_frames_is_a_failure(tmp_path, stream, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "other.mp4").write_bytes(objects.encode(numbered(5)))
    with pytest.raises(MediaError):
        frames_of(objects.video(stream, 5, 64, 96), tmp_path)


def test_frames_are_video_only_with_timing(tmp_path):
    timed = objects.source(objects.jpeg_frames(numbered(3), FrameTimeVector=[0, 500, 250]), tmp_path)
    assert [frame.seconds for frame in timed.frames()] == [0, 0.5, 0.75]
    assert timed.is_video()
    assert not objects.source(objects.jpeg_frames(numbered(3)), tmp_path).is_video()


@pytest.mark.parametrize(
    "dataset", [objects.jpeg_frames(numbered(4)), objects.film(numbered(4))], ids=["jpeg", "video"]
)
def test_encapsulated_pixels_with_a_stated_length_and_no_delimiter(tmp_path, dataset):
    source = objects.source(dataset, tmp_path)
    stated = source.path.read_bytes().replace(
        b"OB\0\0\xff\xff\xff\xff", b"OB\0\0" + struct.pack("<L", len(dataset.PixelData))
    )
    source.path.write_bytes(stated.removesuffix(END))
    assert [number_shown(frame) for frame in source.frames()] == [1, 2, 3, 4]
    source.path.write_bytes(stated[:-20])
    with pytest.raises(MediaError, match="truncated"):
        next(source.frames())
