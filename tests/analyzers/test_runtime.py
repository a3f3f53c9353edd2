import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from analyzers.models.cuda import BatchedNetwork, has_cuda
from analyzers.models.encoder import Encoding
from analyzers.models.networks import CoverageNet, Tail, Trunk
from analyzers.models.published_networks import CellResNet, UcFormer
from tests.support import objects
from tests.support.findings import capsule_frames, held, subscore, values
from tests.support.node import wait_for


def test_the_compiled_encoder_is_torchs_from_any_thread():
    pictures = [objects.drawn_colon(share)[100:324, 100:324] for share in (0.1, 0.9)]
    with torch.inference_mode():
        expected = torch.nn.Sequential(Trunk(224), Tail())(torch.tensor(np.array(pictures)).float())[:, 0]
    with ThreadPoolExecutor(4) as pool:
        tokens = np.array(list(pool.map(lambda picture: Encoding(picture).final[0], pictures * 2)))
    assert torch.cosine_similarity(torch.tensor(tokens), expected.repeat(2, 1)).min() > 0.999


def test_calls_that_wait_are_batched_and_each_gets_its_own_answer():
    sizes, go_on = [], threading.Event()

    class Doubler(torch.nn.Module):
        def forward(self, values):
            sizes.append(len(values))
            go_on.wait(30)
            return values @ (2 * torch.eye(2))

    network = BatchedNetwork(Doubler(), "cpu")
    with ThreadPoolExecutor(6) as pool:
        answers = pool.map(network, np.arange(12).reshape(6, 2))
        wait_for(lambda: sizes and sizes[0] + len(network._waiting) == 6)
        go_on.set()
    assert np.array(list(answers)).ravel().tolist() == list(range(0, 24, 2))
    assert len(sizes) <= 2
    assert network(np.array([60_000, 1])).tolist() == [120_000, 2]  # Past half precision.


@pytest.mark.skipif(not has_cuda(), reason="there is no GPU")
@pytest.mark.parametrize(
    "build", [lambda: Trunk(224), CoverageNet, lambda: CellResNet(18, 3), lambda: UcFormer(224)], ids=range(4)
)
def test_the_gpu_answers_as_the_cpu_does_whatever_the_batch(build):
    torch.manual_seed(0)
    network = build().eval()
    pictures = np.array([objects.drawn_colon(share / 12)[100:324, 100:324] for share in range(12)])
    with torch.inference_mode():
        expected = network(torch.tensor(pictures).float()).numpy()
    on_gpu = BatchedNetwork(network)
    for threads in (1, 3, 8):
        with ThreadPoolExecutor(threads) as pool:
            answers = np.array(list(pool.map(on_gpu, pictures)))
        assert np.abs(answers - expected).max() < 0.02 * np.abs(expected).max()
        assert np.abs(answers - expected).mean() < 0.2 * np.abs(answers - expected[::-1]).mean()


def test_the_exhaustive_mode_finds_a_readable_frame_between_the_samples(analyze, severe):
    frames = held(severe // 40, 5)
    frames[8] = severe
    assert subscore(analyze(objects.film(frames))).value is None
    assert subscore(analyze(objects.film(frames), exhaustive=True)).evidence[0].frame == 9


def test_a_long_capsule_recording_is_sampled_evenly(analyze, monkeypatch):
    monkeypatch.setattr("analyzers.cleansing.scan._MOST_SCORED", 50)
    recording = objects.jpeg_frames(capsule_frames(clean=100, dirty=50), FrameTime=5000)
    sampled = analyze(recording)
    assert "One frame in 3 was scored." in [note.text for note in sampled.findings[0].notes]
    assert values(sampled, "mean_score") == pytest.approx(
        values(analyze(recording, exhaustive=True), "mean_score"), abs=0.1
    )


FIRST_CALLS_AT_ONCE = """
import sys, threading, numpy as np, openvino
from openvino import opset13
from analyzers.models.runtime import compile_graph
sys.setswitchinterval(1e-6)
source = opset13.parameter([1, 4], openvino.Type.f32)
network, line = compile_graph(openvino.Model(opset13.relu(source), [source])), threading.Barrier(8)
threads = [threading.Thread(target=lambda: (line.wait(), network(np.ones(4)))) for _ in range(8)]
for act in (threading.Thread.start, threading.Thread.join):
    list(map(act, threads))
"""


def test_threads_that_make_the_first_call_at_once_do_not_deadlock():
    for _ in range(3):
        assert subprocess.run([sys.executable, "-c", FIRST_CALLS_AT_ONCE], timeout=60).returncode == 0
