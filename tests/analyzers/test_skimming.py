import io

import cv2
import numpy as np
import pytest

from analyzers.errors import MediaError
from analyzers.media import frame_groups
from analyzers.media.skimming import skimmed_frames
from analyzers.media.video import pixels_of, video_frames
from analyzers.media.windows import windows
from analyzers.utilities.parallel import THREADS, in_parallel
from tests.support import objects

COUNT = 90
PICTURES = [np.roll(objects.drawn_colon()[200:264, 200:296], number, axis=1) for number in range(COUNT)]
OPEN_GOP = {"x264-params": "open-gop=1:bframes=3:b-adapt=0:scenecut=0"}
SKIMMED = {
    "H.264": {},
    "H.264 with open groups": OPEN_GOP,
    "H.264 in a transport stream, with sound": {"container": "mpegts", "audio": True},
    "H.264 in Matroska at a varying rate": {"container": "matroska", "times": [n / 25 + n // 20 for n in range(COUNT)]},
    "HEVC": {"codec": "libx265"},
    "MPEG-2 in a transport stream": {"codec": "mpeg2video", "container": "mpegts", "bf": "2"},
    "MPEG-2 in a program stream": {"codec": "mpeg2video", "container": "mpeg", "bf": "2"},
    "bare MPEG-2": {"codec": "mpeg2video", "container": "mpeg2video", "bf": "2"},
}
DECODED_IN_FULL = {
    "bare H.264": {"container": "h264"},
    "H.264 in AVI": {"container": "avi"},
    "H.264 that refreshes in strips": {"x264-params": "intra-refresh=1"},
}


@pytest.mark.parametrize("kind", SKIMMED | DECODED_IN_FULL)
def test_a_skimmed_frame_is_the_one_that_a_full_decode_gives_that_number(kind):
    stream = objects.encode(PICTURES, 25, g="14", **(SKIMMED | DECODED_IN_FULL)[kind])
    reference = {frame.number: (frame.seconds, frame.pixels()) for frame in video_frames(io.BytesIO(stream))}
    frames = list(skimmed_frames(io.BytesIO(stream)))
    assert len(reference) == COUNT
    assert len(frames) > 0.7 * COUNT
    assert kind in DECODED_IN_FULL or sum(frame.preference > 0 for frame in frames) < 0.2 * COUNT
    shuffled = [frames[index] for index in np.random.default_rng(0).permutation(len(frames))]
    for frame in [*frames[::5], *shuffled, *frames]:
        seconds, pixels = reference[frame.number]
        assert frame.seconds == pytest.approx(seconds, abs=0.045)
        assert np.array_equal(frame.pixels(), pixels), frame.number


def test_windows_keep_the_key_frames():
    stream = objects.encode(PICTURES, 10, g="7", sc_threshold="0")
    kept = {frame.number for window in windows(skimmed_frames(io.BytesIO(stream))) for frame in window}
    assert set(range(1, COUNT, 7)) <= kept


def test_frames_that_the_decoder_passes_are_kept_for_those_who_hold_them(monkeypatch):
    stream = objects.encode(PICTURES, 25, g="250", sc_threshold="0")
    reference = {frame.number: frame.pixels() for frame in video_frames(io.BytesIO(stream))}
    held = [frame for frame in skimmed_frames(io.BytesIO(stream)) if frame.number % 7 == 2]
    converted = []
    monkeypatch.setattr(frame_groups, "pixels_of", lambda frame: converted.append(frame.pts) or pixels_of(frame))
    assert all(np.array_equal(frame.pixels(), reference[frame.number]) for frame in reversed(held))
    assert converted == sorted(converted)
    assert len(converted) == len(held)


def test_the_most_detailed_key_frame_is_preferred():
    pictures = [PICTURES[0] if second == 3 else cv2.blur(PICTURES[0], (31, 31)) for second in range(5)]
    (window,) = windows(skimmed_frames(io.BytesIO(objects.encode(pictures, 1, g="1"))))
    assert max(window, key=lambda frame: frame.preference).number == 4


def test_damaged_frames_are_never_shown_and_later_ones_keep_their_numbers():
    # With its assembly, x264 gives other bytes now and then, and not all damage can be detected.
    whole = objects.encode(PICTURES, 25, g="14", **{"x264-params": "asm=0"})
    reference = {frame.number: (frame.seconds, frame.pixels()) for frame in video_frames(io.BytesIO(whole))}
    middle, shown, faults = len(whole) // 2, [], []
    try:
        for frame in skimmed_frames(io.BytesIO(whole[:middle] + bytes(600) + whole[middle + 600 :])):
            try:
                assert np.array_equal(frame.pixels(), reference[frame.number][1])
                assert frame.seconds == reference[frame.number][0]
                shown.append(frame.number)
            except MediaError as error:
                faults.append(error)
    except MediaError as error:
        faults.append(error)
    assert faults
    assert {1, COUNT} <= set(shown)


def test_parallel_work_keeps_its_order_and_takes_little_ahead():
    taken = []

    def items():
        for number in range(500):
            taken.append(number)
            yield number
        raise MediaError("cut short")

    results = in_parallel(lambda number: -number, items())
    assert next(results) == 0
    assert len(taken) <= 4 * THREADS + 1
    assert [next(results) for _ in range(499)] == [-number for number in range(1, 500)]
    with pytest.raises(MediaError):
        next(results)
