"""What one would do without this product."""

from itertools import islice

import av
import numpy as np
import torch

from analyzers.models.published_networks import CellResNet
from analyzers.models.runtime import compile_network
from analyzers.utilities.parallel import in_parallel
from benchmarks.measure import seconds_of


def decoded(path):
    with av.open(path) as container:
        container.streams.video[0].thread_type = "AUTO"
        yield from container.decode(video=0)


def bare_decode(path):
    return seconds_of(lambda: sum(1 for _ in decoded(path)))


def small_frames(path, count):
    return (frame.to_ndarray(width=224, height=224, format="rgb24") for frame in islice(decoded(path), count))


def eager_seconds_a_picture(network, pictures):
    """At the better of two batch sizes."""
    batch, network = torch.tensor(np.array(pictures)).float(), network.eval()
    with torch.inference_mode():
        network(batch[:8])
        return min(seconds_of(lambda size=size: list(map(network, batch.split(size)))) for size in (1, 8)) / len(batch)


def published_seconds_a_frame(path):
    """Decoding and one ResNet-50, in eager torch and on OpenVINO. It would take hours, so a sample is timed."""
    network = CellResNet(50, 1)
    decoding = seconds_of(lambda: list(small_frames(path, 300))) / 300
    compiled = compile_network(lambda: network, (224, 224, 3))
    list(in_parallel(compiled, small_frames(path, 8)))
    fastest = seconds_of(lambda: list(in_parallel(compiled, small_frames(path, 300)))) / 300
    return decoding + eager_seconds_a_picture(network, list(small_frames(path, 48))), fastest
