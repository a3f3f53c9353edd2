"""What units really send is read, and what lies past the limits is refused, within 1 GB and 30 CPU seconds."""

import resource
import struct
import subprocess
import sys

import numpy as np
import pytest
from pydicom.encaps import encapsulate

from tests.support import objects

READ_ALL = """
import sys
from pathlib import Path
from analyzers.errors import MediaError
from analyzers.media.dicom import dicom_frames
from analyzers.media.windows import windows
try:
    print(sum(window[0].pixels().any() for window in windows(dicom_frames(Path(sys.argv[1])))), "windows")
except MediaError as error:
    print(error)
"""
PINK = np.full((16, 16, 3), (200, 90, 80), np.uint8)


def read_under_caps(path):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))

    one_thread = {"OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
    command = [sys.executable, "-c", READ_ALL, path]
    return subprocess.run(command, preexec_fn=cap, env=one_thread, stdout=subprocess.PIPE, text=True, check=True).stdout


def test_a_video_of_25_gb(tmp_path):
    objects.write_large_video(tmp_path / "large.dcm", 25)
    assert read_under_caps(tmp_path / "large.dcm") == "1 windows\n"


def test_4k_video(tmp_path):
    assert read_under_caps(objects.save(objects.film([np.tile(PINK, (135, 240, 1))] * 3), tmp_path)) == "1 windows\n"


def test_150_000_capsule_frames(tmp_path):
    dataset = objects.jpeg_frames([PINK], NumberOfFrames=150_000, FrameTime=250)
    dataset.PixelData = encapsulate([objects.jpeg(PINK)] * 150_000, has_bot=False)
    assert read_under_caps(objects.save(dataset, tmp_path)) == "7500 windows\n"


def jpeg_that_lies():
    dataset = objects.jpeg_frames([PINK])
    dataset.PixelData = dataset.PixelData.replace(struct.pack(">BHH", 8, 16, 16), struct.pack(">BHH", 8, 9000, 9000))
    return dataset


def video_that_lies():
    return objects.video(objects.encode([np.zeros((4400, 8200, 3), np.uint8)], preset="ultrafast"), 1, 16, 16)


@pytest.mark.parametrize(
    "make",
    [
        lambda: objects.still(PINK, Rows=60000, Columns=60000),
        lambda: objects.still(PINK, NumberOfFrames=2**31 - 1, FrameTime=40),
        jpeg_that_lies,
        video_that_lies,
    ],
)
def test_sizes_past_the_limits_are_refused(tmp_path, make):
    assert "past the limit" in read_under_caps(objects.save(make(), tmp_path))
