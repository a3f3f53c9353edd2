"""A whole video is never called truncated, and one that is cut short always is."""

import io

import av
import numpy as np
import pytest

from analyzers.errors import MediaError
from analyzers.media.header import read_header
from analyzers.media.skimming import skimmed_frames
from analyzers.media.sources import Source
from analyzers.media.video import video_frames
from dicom_node.files.wrap import PlainStudy, plain_sources, write_dicom
from tests.support import files, objects

PICTURES = [np.roll(objects.drawn_colon()[200:296, 200:328], 3 * number, axis=1) for number in range(60)]
CONTAINERS = {
    "MP4": {"muxer": {"movflags": "frag_keyframe"}, "g": "10"},
    "Matroska": {"container": "matroska"},
    "live Matroska": {"container": "matroska", "muxer": {"live": "1"}, "g": "10"},
    "WebM": {"container": "webm", "codec": "libvpx", "deadline": "realtime"},
    "AVI": {"container": "avi", "codec": "mjpeg"},
    "WMV": {"container": "asf", "codec": "wmv2"},
    "FLV": {"container": "flv", "codec": "flv"},
    "MXF": {"container": "mxf", "codec": "mpeg2video"},
    "VOB": {"container": "vob", "codec": "mpeg2video"},
    "transport stream": {"container": "mpegts"},
    "Ogg": {"container": "ogg", "codec": "libvpx", "deadline": "realtime", "g": "10"},
    "Motion JPEG": {"container": "mjpeg", "codec": "mjpeg"},
}


def as_plain_and_sent(tmp_path, content):
    (path := tmp_path / "recording").write_bytes(content)
    (plain,) = plain_sources([path], PlainStudy())
    lack = write_dicom(plain, sent := tmp_path / "sent.dcm")
    return (plain, Source(sent, read_header(sent))), lack


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_container_is_read_whole_and_is_truncated_by_every_path_once_cut(tmp_path, name):
    whole = files.video(PICTURES, **CONTAINERS[name])
    sources, lack = as_plain_and_sent(tmp_path, whole)
    assert not lack
    for source in sources:
        assert (source.header.NumberOfFrames, [frame.seconds for frame in source.frames()][-1]) == (60, 2.36)
    sources, lack = as_plain_and_sent(tmp_path, whole[: len(whole) * 7 // 10 + 1])
    assert "truncated" in lack
    for source in sources:
        for skim in (False, True):
            numbers = []
            with pytest.raises(MediaError, match="truncated"):
                numbers.extend(frame.number for frame in source.frames(skim=skim))
            assert 15 < len(numbers) < 60


def test_an_mp4_with_its_index_first_is_truncated_by_a_single_frame(tmp_path):
    with (
        av.open(io.BytesIO(files.video(PICTURES))) as original,
        av.open(path := tmp_path / "a.mp4", "w", options={"movflags": "faststart"}) as output,
    ):
        stream = output.add_stream_from_template(original.streams.video[0])
        for packet in filter(lambda packet: packet.size, original.demux()):
            packet.stream, last = stream, packet.size
            output.mux(packet)
    with pytest.raises(MediaError, match="truncated: it ends after 59 of 60 frames"):
        list(skimmed_frames(io.BytesIO(path.read_bytes()[:-last])))


@pytest.mark.parametrize("hidden", [7, 25])
def test_frames_that_an_edit_list_hides_are_not_missing(tmp_path, hidden):
    reference = [frame.pixels() for frame in video_frames(io.BytesIO(files.video(PICTURES, g="20", sc_threshold="0")))]
    trimmed = files.video(PICTURES, times=range(-hidden, 60), g="20", sc_threshold="0")
    for source in as_plain_and_sent(tmp_path, trimmed)[0]:
        assert source.header.NumberOfFrames == 60 - hidden
        for frames in (list(source.frames()), list(source.frames(skim=True))):
            assert [frame.number for frame in frames] == list(range(1, 61 - hidden))
            assert np.abs(np.subtract([frame.pixels() for frame in frames], reference[hidden:], dtype=int)).mean() < 1
        assert not any(frame.is_bulky for frame in frames)


@pytest.mark.parametrize("codec", ["mjpeg", "mpeg4", "libx264"])
def test_frames_that_a_recorder_dropped_are_not_missing_and_leave_the_times_right(tmp_path, codec):
    times = [time for time in range(75) if time % 5 != 3]
    for source in as_plain_and_sent(tmp_path, files.video(PICTURES, "avi", codec, times))[0]:
        assert source.header.NumberOfFrames == 60
        assert [frame.seconds for frame in source.frames()] == pytest.approx([time / 25 for time in times], abs=0.09)


def test_a_hole_in_an_avi_is_named():
    whole = files.video(PICTURES, "avi", "mjpeg")
    third = len(whole) // 3
    with pytest.raises(MediaError):
        list(video_frames(io.BytesIO(whole[:third] + bytes(third) + whole[2 * third :])))


def test_a_second_video_stream_is_named():
    with pytest.raises(MediaError, match="2 video streams, and only the first was read"):
        list(skimmed_frames(io.BytesIO(files.video(PICTURES[:3], streams=2))))
