"""One file has the same colours, times, orientation and shape by every path."""

import io
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image, ImageOps

from analyzers.errors import MediaError
from analyzers.frames.candidates import CandidateFrame
from analyzers.frames.evidence import Gallery
from analyzers.media.header import read_header
from analyzers.media.pictures import read_mask, read_picture
from analyzers.media.sources import Source
from dicom_node.files.wrap import PlainStudy, plain_sources, write_dicom
from tests.support import files, objects

SD, HD = (720, 576), (1280, 720)


def every_path(tmp_path, content):
    """The file's frames when decoded in full and when skimmed, as it lies and as `send` wraps it."""
    (path := tmp_path / "file").write_bytes(content)
    (plain,) = plain_sources([path], PlainStudy())
    write_dicom(plain, wrapped := tmp_path / "wrapped.dcm")
    sources = plain, Source(wrapped, read_header(wrapped))
    return [list(source.frames(skim=skim)) for source in sources for skim in (False, True)]


def assert_alike(picture, expected):
    assert picture.shape == expected.shape
    assert np.median(np.abs(picture.astype(int) - expected).max(axis=2)) <= 6
    assert np.abs(picture.astype(int) - expected).mean() < 8


def assert_pink(tmp_path, content):
    for frames in every_path(tmp_path, content):
        for frame in (frames[0], frames[-1]):
            assert frame.pixels()[20, 20].tolist() == pytest.approx(files.PINK, abs=3)


@pytest.mark.parametrize("container", ["mp4", "matroska"])
@pytest.mark.parametrize("is_full", [False, True])
@pytest.mark.parametrize(("size", "matrix"), [((96, 64), "709"), ((96, 64), "2020"), (HD, "601")])
def test_a_tagged_video_keeps_its_colours(tmp_path, size, matrix, is_full, container):
    assert_pink(tmp_path, files.pink_video(size, matrix, is_full=is_full, container=container))


@pytest.mark.parametrize(("container", "codec"), [("mp4", "libx264"), ("avi", "mpeg4")])
@pytest.mark.parametrize(("size", "matrix"), [(SD, "601"), (HD, "709")])
def test_an_untagged_video_has_the_colours_of_its_size(tmp_path, size, matrix, container, codec):
    assert_pink(tmp_path, files.pink_video(size, matrix, is_tagged=False, container=container, codec=codec))


@pytest.mark.parametrize(("matrix", "is_full"), [("709", False), ("601", True)])
def test_colours_that_only_the_container_states(tmp_path, matrix, is_full):
    untagged = files.pink_video((96, 64), matrix, is_full=is_full, is_tagged=False)
    assert_pink(tmp_path, files.with_colr_box(untagged, matrix, is_full=is_full))


@pytest.mark.parametrize("codec", ["mjpeg", "png"])
def test_hd_video_of_jpeg_or_rgb_frames_keeps_its_colours(tmp_path, codec):
    assert_pink(tmp_path, files.video([files.flat(files.PINK, *HD)] * 2, "avi", codec))


def test_hdr_video_is_brought_to_the_colours_of_other_video(tmp_path):
    """The samples are those of PINK in PQ, with white at 203 nits."""
    frame = av.VideoFrame(96, 64, "yuv420p")
    for plane, sample in zip(frame.planes, (103, 120, 141), strict=True):
        plane.update(bytes([sample]) * plane.buffer_size)

    def tag(stream):
        stream.colorspace, stream.color_primaries, stream.color_trc = 9, 9, 16

    for (shown,) in every_path(tmp_path, files.video([frame], "matroska", prepare=tag)):
        assert shown.pixels()[20, 20].tolist() == pytest.approx(files.PINK, abs=8)


def test_transcoding_keeps_a_varying_frame_rate(tmp_path):
    times = [0, 1, 2, 25, 26, 200, 201, 300]
    for frames in every_path(tmp_path, files.video([files.flat()] * 8, "matroska", times=times)):
        assert [frame.seconds for frame in frames] == [time / 25 for time in times]


@pytest.mark.parametrize("container", ["mp4", "matroska"])
@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_a_video_is_turned_and_mirrored_as_its_matrix_says(tmp_path, turns, is_mirrored, container):
    def prepare(stream):
        stream.set_display_rotation(90 * turns, hflip=is_mirrored)

    shown = np.rot90(files.corners(), turns)[:, :: -1 if is_mirrored else 1]
    for frames in every_path(tmp_path, files.video([files.corners()] * 3, container, prepare=prepare)):
        assert_alike(frames[-1].pixels(), shown)


@pytest.mark.parametrize(("container", "codec"), [("mp4", "libx264"), ("mov", "mpeg4")])
def test_oblong_pixels_are_made_square_before_the_turn(tmp_path, container, codec):
    def prepare(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)
        stream.set_display_rotation(90)

    for frames in every_path(tmp_path, files.video([files.corners()] * 3, container, codec, prepare=prepare)):
        assert_alike(frames[-1].pixels(), np.rot90(files.corners(128, 64)))


@pytest.mark.parametrize("make", [objects.still, lambda picture, **more: objects.film([picture] * 2, **more)])
@pytest.mark.parametrize(
    ("stated", "shape"),
    [
        ({"PixelAspectRatio": [3, 4]}, (128, 64)),
        ({"PixelSpacing": [0.2, 0.1]}, (96, 128)),
        ({"PixelAspectRatio": [0, 0]}, (96, 64)),
        ({"PixelAspectRatio": [1, 9999]}, (96, 64)),
    ],
)
def test_a_dicom_header_states_the_shape_of_its_pixels(tmp_path, make, stated, shape):
    frame = next(objects.source(make(files.corners(), **stated), tmp_path).frames(skim=True))
    assert_alike(frame.pixels(), files.corners(*shape))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_picture_stands_upright_while_its_mask_and_outline_fit_the_stored_pixels(tmp_path, orientation, kind):
    stored, lesion = files.corners(), np.zeros((64, 96), bool)
    lesion[8:24, 12:36] = True
    reference = files.picture(stored, orientation=orientation)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(reference))))
    paths = every_path(tmp_path, files.picture(stored, kind=kind, orientation=orientation))
    for picture in (read_picture(tmp_path / "file"), *(frame.pixels() for (frame,) in paths)):
        assert_alike(picture, upright)
    assert plain_sources([tmp_path / "file"], PlainStudy())[0].header.Columns == 96

    candidate = CandidateFrame("1", paths[0][0], {}, lesion, seeks_text=False)
    assert candidate.picture[candidate.given_mask].mean(axis=0) == pytest.approx(stored[9, 13], abs=8)
    outline = np.array(
        Gallery().cite(candidate.capture, lesion=candidate.mucosa.place(candidate.given_mask)).outline
    ) * (96, 64)
    assert [*outline.min(axis=0), *outline.max(axis=0)] == pytest.approx([12, 8, 36, 24], abs=1)
    (mask := tmp_path / "mask").write_bytes(files.picture(lesion))
    assert np.array_equal(read_mask(mask, over=tmp_path / "file"), candidate.given_mask)
    if orientation > 4:  # Its shape tells that this one was drawn on the upright picture.
        assert np.array_equal(
            CandidateFrame("1", paths[0][0], {}, candidate.given_mask).given_mask, candidate.given_mask
        )


@pytest.mark.parametrize(
    ("image", "kind", "colour"),
    [
        (Image.fromarray(np.full((64, 96), 100 * 257, np.uint16)), "PNG", (100,) * 3),
        (Image.fromarray(np.full((64, 96), 100 * 257, np.uint16)), "TIFF", (100,) * 3),
        (Image.fromarray(files.flat()).convert("CMYK"), "JPEG", files.PINK),
        (Image.fromarray(files.flat()).convert("CMYK"), "TIFF", files.PINK),
        (Image.new("RGBA", (96, 64), (*files.PINK, 128)), "PNG", files.PINK),
        (Image.new("RGBA", (96, 64), (*files.PINK, 0)), "PNG", files.PINK),
        *((Image.fromarray(files.flat()), kind, files.PINK) for kind in ("GIF", "WEBP", "JPEG2000", "PPM", "AVIF")),
    ],
)
def test_pictures_of_every_depth_and_colour_model(tmp_path, image, kind, colour):
    for (frame,) in every_path(tmp_path, files.picture(image, kind=kind)):
        assert frame.pixels()[20, 20].tolist() == pytest.approx(colour, abs=3)


def test_a_colour_picture_of_16_bits():
    encoder = av.CodecContext.create("png", "w")
    encoder.width, encoder.height, encoder.pix_fmt = 96, 64, "rgb48be"
    (packet,) = encoder.encode(av.VideoFrame.from_ndarray(files.flat().astype(np.uint16) * 257, "rgb48be"))
    assert tuple(read_picture(io.BytesIO(bytes(packet)))[0, 0]) == files.PINK


def test_what_is_wholly_transparent_is_black():
    samples = np.dstack([files.flat(), np.tile(np.arange(96, dtype=np.uint8), (64, 1))])
    assert read_picture(io.BytesIO(files.picture(samples)))[0, :2].tolist() == [[0, 0, 0], list(files.PINK)]


def test_no_other_program_is_started_for_a_picture():
    with pytest.raises(MediaError, match="not a picture of a known kind"):
        read_picture(io.BytesIO(files.picture(files.flat(), kind="EPS")))
