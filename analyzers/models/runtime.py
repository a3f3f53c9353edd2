"""Run torch networks, through OpenVINO on a CPU. A converted network is cached, so a later run never imports torch."""

import hashlib
import os
import shutil
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING

import numpy as np
import openvino
from numpy.typing import NDArray

from analyzers.models.cuda import BatchedNetwork, has_cuda
from analyzers.models.pretrained import sha256_of
from analyzers.utilities.parallel import THREADS

if TYPE_CHECKING:
    from torch import nn

Floats = NDArray[np.float32]
Compiled = Callable[[NDArray[np.generic]], Floats]

_TRACING = threading.Lock()
"""A lock, since torch traces one network at a time."""
_FIRST_CALL = threading.Lock()
"""A lock for the first call.

OpenVINO's bindings set up their tables at first use, and deadlock on the GIL if two threads get there at once.
"""


def compile_network(build: Callable[[], "nn.Module"], input_shape: tuple[int, ...], cache_key: str = "") -> Compiled:
    """A network that takes one input at a time, from any thread, and compiles at the first.

    `cache_key` must identify the weights.
    """

    def prepare() -> Compiled:
        if has_cuda():
            with _TRACING:
                return BatchedNetwork(build())
        return compile_graph(_graph(build, [1, *input_shape], cache_key))

    return when_first_called(prepare)


def when_first_called(prepare: Callable[[], Compiled]) -> Compiled:
    lock, prepared = threading.Lock(), cache(prepare)

    def run(value: NDArray[np.generic]) -> Floats:
        with lock:
            network = prepared()
        return network(value)

    return run


@cache
def core() -> openvino.Core:
    return openvino.Core()


def compile_graph(graph: openvino.Model) -> Compiled:
    """The graph compiled in bf16 where the processor has it, and in fp32 elsewhere.

    Each calling thread gets a core of its own.
    """
    # Pinned threads of two networks, or of two workers, would queue for one core while another idles.
    settings = {"NUM_STREAMS": THREADS, "INFERENCE_NUM_THREADS": THREADS, "ENABLE_CPU_PINNING": False}
    compiled, own = core().compile_model(graph, "CPU", settings), threading.local()

    def run(value: NDArray[np.generic]) -> Floats:
        if hasattr(own, "request"):
            return infer(value)
        with _FIRST_CALL:
            own.request = compiled.create_infer_request()
            return infer(value)

    def infer(value: NDArray[np.generic]) -> Floats:
        own.request.start_async(np.ascontiguousarray(value, np.float32)[None], share_inputs=True)
        own.request.wait()
        output: Floats = own.request.get_output_tensor().data[0].copy()
        return output

    return run


def _graph(build: Callable[[], "nn.Module"], shape: list[int], cache_key: str) -> openvino.Model:
    folder = _cache_folder(f"{cache_key} {shape}") if cache_key else None
    graph = folder and _load(folder)
    if graph is None:
        with _TRACING:
            graph = _convert(build(), shape)
        if folder:
            _save(graph, folder)
    return graph


def _convert(network: "nn.Module", shape: list[int]) -> openvino.Model:
    import torch

    with warnings.catch_warnings(action="ignore"):  # The tracer warns about shapes, which are fixed here.
        return openvino.convert_model(network.eval(), example_input=torch.zeros(shape), input=[shape])


def _cache_folder(key: str) -> Path:
    definitions = [sha256_of(path) for path in sorted(Path(__file__).parent.glob("*networks.py"))]
    name = hashlib.sha256(f"{key} {definitions} {openvino.__version__}".encode()).hexdigest()[:32]
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "endonode" / name


def _load(folder: Path) -> openvino.Model | None:
    """The cached network, if its hash is right. Damaged weights would load without complaint, and give wrong grades."""
    with suppress(OSError):
        if (folder / "sha256").read_text() == _digest(folder):
            return core().read_model(folder / "model.xml")
    shutil.rmtree(folder, ignore_errors=True)
    return None


def _save(graph: openvino.Model, folder: Path) -> None:
    """The cache only saves time, so a home that cannot be written is no error."""
    with suppress(OSError, RuntimeError):
        folder.parent.mkdir(parents=True, exist_ok=True)
        partial = Path(mkdtemp(dir=folder.parent))
        try:
            openvino.save_model(graph, partial / "model.xml", compress_to_fp16=False)
            (partial / "sha256").write_text(_digest(partial))
            partial.rename(folder)
        finally:
            shutil.rmtree(partial, ignore_errors=True)


def _digest(folder: Path) -> str:
    return sha256_of(folder / "model.xml") + sha256_of(folder / "model.bin")
