"""Run torch networks through OpenVINO. A converted network is cached, so a later run never imports torch."""

import hashlib
import os
import shutil
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING

import numpy as np
import openvino
from numpy.typing import NDArray

from analyzers.models.pretrained import sha256_of

if TYPE_CHECKING:
    from torch import nn

Floats = NDArray[np.float32]
Compiled = Callable[[NDArray[np.generic]], Floats]


def compile_network(build: Callable[[], "nn.Module"], input_shape: tuple[int, ...], cache_key: str = "") -> Compiled:
    """For one input at a time, in bf16 where the processor has it. `cache_key` must identify the weights."""
    shape = [1, *input_shape]
    folder = _cache_folder(f"{cache_key} {shape}") if cache_key else None
    graph = folder and _load(folder)
    if graph is None:
        graph = _convert(build(), shape)
        if folder:
            _save(graph, folder)
    request = openvino.Core().compile_model(graph, "CPU").create_infer_request()

    def run(value: NDArray[np.generic]) -> Floats:
        output: Floats = request.infer(np.ascontiguousarray(value, np.float32)[None])[0][0]
        return output

    return run


def _convert(network: "nn.Module", shape: list[int]) -> openvino.Model:
    import torch

    with warnings.catch_warnings(action="ignore"):  # The tracer warns about shapes, which are fixed here.
        return openvino.convert_model(network.eval(), example_input=torch.zeros(shape), input=[shape])


def _cache_folder(key: str) -> Path:
    definitions = sha256_of(Path(__file__).with_name("networks.py"))
    name = hashlib.sha256(f"{key} {definitions} {openvino.__version__}".encode()).hexdigest()[:32]
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "endonode" / name


def _load(folder: Path) -> openvino.Model | None:
    """Damaged weights would load without complaint, and give wrong grades."""
    with suppress(OSError):
        if (folder / "sha256").read_text() == _digest(folder):
            return openvino.Core().read_model(folder / "model.xml")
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
