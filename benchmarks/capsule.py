import cv2
import numpy as np
from pydicom.encaps import encapsulate

from analyzers.models.published_networks import CellResNet
from benchmarks.baselines import eager_seconds_a_picture
from benchmarks.footage import WORK
from benchmarks.measure import analyze, compare, tell
from tests.support import objects
from tests.support.requirements import real

FRAMES, SIDE = 50_000, 320


def recording():
    """Stretches of 1 to 150 frames of one score, each frame turned at random, as JPEG in one DICOM object."""
    if not (path := WORK / "capsule.dcm").exists():
        random, frames = np.random.default_rng(0), []
        pools = [
            [objects.load(file, (SIDE, SIDE)) for file in real("capsule", 60, cleansing=score)] for score in "12345"
        ]
        while len(frames) < FRAMES:
            pool = pools[random.integers(5)]
            for index in random.integers(len(pool), size=random.integers(1, 150)):
                turn = cv2.getRotationMatrix2D((SIDE / 2, SIDE / 2), random.uniform(0, 360), 1)
                picture = cv2.warpAffine(pool[index], turn, (SIDE, SIDE))
                frames.append(cv2.imencode(".jpg", picture[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes())
        dataset = objects.jpeg_frames(pools[0][:1], NumberOfFrames=FRAMES, FrameTime=500)
        dataset.PixelData = encapsulate(frames[:FRAMES])
        dataset.save_as(path, enforce_file_format=True)
    return path


def run():
    analyze(real("capsule", 1, cleansing="5")[0])  # Fills the cache of compiled models.
    fast = analyze(recording())
    pictures = [objects.load(file, (224, 224)) for file in real("capsule", 96, bleeding="0")]
    compare(
        "Against ResNet-18 in eager torch",
        fast.seconds,
        FRAMES * eager_seconds_a_picture(CellResNet(18, 5), pictures),
        10,
    )
    every = analyze(recording(), "--exhaustive")
    sampled, exact = (found.named("mean_score")[0]["value"] for found in (fast, every))
    tell("Mean score, sampled and exhaustive", f"{sampled} and {exact}", abs(sampled - exact) <= 0.05)
    tell("The exhaustive mode", f"{every.seconds:.0f} s")
