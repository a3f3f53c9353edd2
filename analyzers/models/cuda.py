"""Run a network on a GPU, in half precision and in batches."""

import threading
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from torch import nn

_DRIVER_FILES = ("/dev/nvidiactl", "/dev/dxg")


@cache
def has_cuda() -> bool:
    """Importing torch takes seconds, so it is asked only where there is a driver."""
    if not any(Path(name).exists() for name in _DRIVER_FILES):
        return False
    import torch

    return torch.cuda.is_available()


class BatchedNetwork:
    """Takes one input a call. The calls that arrive from other threads while a batch runs make the next batch."""

    def __init__(self, network: "nn.Module", device: str = "cuda") -> None:
        self._network, self._device = network.eval().to(device), device
        self._running, self._joining = threading.Lock(), threading.Lock()
        self._waiting: list[tuple[NDArray[Any], list[NDArray[np.float32]]]] = []

    def __call__(self, value: NDArray[Any]) -> NDArray[np.float32]:
        answer: list[NDArray[np.float32]] = []
        with self._joining:
            self._waiting.append((value, answer))
        with self._running:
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

        with torch.inference_mode():
            inputs = torch.from_numpy(np.stack(values)).to(self._device).float()
            with torch.autocast(self._device, torch.float16):
                outputs = self._network(inputs)
            if not outputs.isfinite().all():  # Half precision ends at 65,504.
                outputs = self._network(inputs)
            return np.asarray(outputs.float().cpu().numpy())
