"""The training loop."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
import torch
from torch import Tensor, nn

from analyzers.models.cuda import has_cuda
from analyzers.models.folder import Weights
from analyzers.models.networks import PatchScorer
from analyzers.progress import Progress

Batch = tuple[Tensor, Tensor]
Loss = Callable[[Tensor, Tensor], Tensor]
DEVICE = "cuda" if has_cuda() else "cpu"
torch.backends.cudnn.deterministic = True  # A seed, or a resumed run, gives the same weights.


def weights_of(network: nn.Module) -> Weights:
    """The network's weights in half precision, as they are stored."""
    state = {name: tensor.cpu() for name, tensor in network.state_dict().items()}
    return {name: (tensor.half() if tensor.is_floating_point() else tensor).numpy() for name, tensor in state.items()}


def averaged(runs: Sequence[Weights]) -> Weights:
    """The mean of the fold models.

    Runs from one starting point lie in one basin, and their mean does about as well as their ensemble.
    """
    return {name: np.asarray(np.mean([run[name] for run in runs], 0, np.float32), np.float16) for name in runs[0]}


def outputs_of(network: nn.Module, inputs: Tensor) -> Tensor:
    # Without hardware for it, bf16 is emulated and many times slower than fp32.
    is_native = torch.cuda.is_bf16_supported(False) if DEVICE == "cuda" else torch.cpu._is_avx512_bf16_supported()
    with torch.autocast(DEVICE, torch.bfloat16, enabled=is_native):
        outputs: Tensor = network(inputs.to(DEVICE).float())
    return outputs.float()


def descend(
    network: nn.Module, optimizer: torch.optim.Optimizer, batches: Iterable[Batch], loss_of: Loss
) -> Iterator[int]:
    """Take a step for each batch, and yield the count of steps."""
    network.train()
    for step, (inputs, targets) in enumerate(batches, start=1):
        optimizer.zero_grad()
        torch.autograd.backward(loss_of(outputs_of(network, inputs), targets.to(DEVICE)))
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        yield step
    network.eval()


def tune_tail(
    outputs: int, rate: float, batches: Iterator[Batch], steps: int, loss_of: Loss, stage: str, progress: Progress
) -> Weights:
    """Tune a copy of the encoder's last blocks on batches of cached tokens."""
    network = PatchScorer(outputs)
    for parameter in network.head.parameters():
        nn.init.zeros_(parameter)
    rates = [(block, rate * 0.8**depth) for depth, block in enumerate(reversed(network.tail.blocks))]
    fit(network, [*rates, (network.tail.norm, rate), (network.head, 1e-3)], batches, steps, loss_of, stage, progress)
    return weights_of(network)


def fit(
    network: nn.Module,
    rates: Sequence[tuple[nn.Module, float]],
    batches: Iterator[Batch],
    steps: int,
    loss_of: Loss,
    stage: str,
    progress: Progress,
) -> None:
    """Train with AdamW on one cycle. `rates` gives each trained part of the network its peak learning rate."""
    network.to(DEVICE)
    optimizer = torch.optim.AdamW([{"params": part.parameters()} for part, _ in rates], weight_decay=0.05, fused=True)
    peaks = [rate for _, rate in rates]
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, peaks, total_steps=max(steps, 20), pct_start=0.15)
    for step in descend(network, optimizer, islice(batches, steps), loss_of):
        progress(stage, step / steps)
        schedule.step()
