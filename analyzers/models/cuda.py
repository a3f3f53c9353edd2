"""Run a network on a GPU, in half precision and in batches."""

import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from torch import Tensor, nn

_DRIVER_FILES = ("/dev/nvidiactl", "/dev/dxg")
_running = threading.Lock()
"""The lock for all networks, as nothing else may run while one is recorded."""


@cache
def has_cuda() -> bool:
    """Whether there is a GPU. Importing torch takes seconds, so it is asked only where there is a driver."""
    if not any(Path(name).exists() for name in _DRIVER_FILES):
        return False
    import torch

    return torch.cuda.is_available()


class BatchedNetwork:
    """A network that takes one input a call.

    The calls that arrive from other threads while a batch runs make the next batch.
    """

    def __init__(self, network: "nn.Module", device: str = "cuda") -> None:
        self._device, self._joining = device, threading.Lock()
        with _running:
            self._network = network.eval().to(device)
        self._waiting: list[tuple[NDArray[Any], list[NDArray[np.float32]]]] = []
        self._recorded: dict[int, Callable[[Tensor], Tensor]] = {}

    def __call__(self, value: NDArray[Any]) -> NDArray[np.float32]:
        answer: list[NDArray[np.float32]] = []
        with self._joining:
            self._waiting.append((value, answer))
        with _running:
            if not answer:
                with self._joining:
                    batch, self._waiting = self._waiting, []
                for (_, slot), output in zip(batch, self._run([value for value, _ in batch]), strict=False):
                    slot.append(output)
        if not answer:
            raise RuntimeError("the batch that held this input failed")
        return answer[0]

    def _run(self, values: list[NDArray[Any]]) -> NDArray[np.float32]:
        import torch

        size = 1 << (len(values) - 1).bit_length()  # Few sizes, as each has a recording.
        with torch.inference_mode():
            inputs = torch.from_numpy(np.stack(values + values[:1] * (size - len(values)))).to(self._device).float()
            if size not in self._recorded:
                self._recorded[size] = _recorded(self._in_half, inputs) if inputs.is_cuda else self._in_half
            outputs = self._recorded[size](inputs)[: len(values)].cpu().numpy()
            if not np.isfinite(outputs).all():  # Half precision ends at 65,504.
                outputs = self._network(inputs[: len(values)]).cpu().numpy()
            return np.asarray(outputs)

    def _in_half(self, inputs: "Tensor") -> "Tensor":
        import torch

        with torch.autocast(self._device, torch.float16, cache_enabled=False):
            outputs: Tensor = self._network(inputs)
        return outputs.float()


def _recorded(run: Callable[["Tensor"], "Tensor"], example: "Tensor") -> Callable[["Tensor"], "Tensor"]:
    """The network as a CUDA graph.

    Launching a network's kernels one by one from Python takes ten times as long as running them.
    """
    import torch

    inputs, graph = example.clone(), torch.cuda.CUDAGraph()
    run(inputs)  # Libraries choose their kernels at the first call, which cannot be recorded.
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        outputs = run(inputs)

    def replay(values: "Tensor") -> "Tensor":
        inputs.copy_(values)
        graph.replay()
        return outputs

    return replay
