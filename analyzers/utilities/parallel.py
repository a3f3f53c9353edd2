"""Spread work over the cores. Decoders and runtimes release the GIL, so threads are enough."""

import ctypes
import os
import platform
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import cv2
from threadpoolctl import ThreadpoolController

from analyzers.errors import MediaError

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
THREADS = min(CORES, 8)
"""The number of threads.

Past eight, the threads mostly wait for the GIL. More cores are better spent on more workers.
"""
_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """Make all threads share one heap.

    glibc gives each thread a heap of its own, and each keeps the frames that it once held: 100 MB more in all.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def in_parallel(
    work: Callable[[Item], Outcome], items: Iterable[Item], *, is_urgent: bool = False
) -> Generator[Outcome, None, None]:
    """The results in order, as from `map`. Only a few items are taken ahead, so that memory stays flat.

    Urgent work does not queue behind the rest, which then fills the gaps that it leaves.
    """
    waiting: deque[Future[Outcome]] = deque()
    try:
        # The libraries' own threads would compete with these for the same cores.
        with _libraries().limit(limits=1, user_api="blas"):
            try:
                for item in items:
                    waiting.append(_pool(is_urgent).submit(work, item))
                    if len(waiting) > 3 * THREADS:
                        yield waiting.popleft().result()
            except MediaError:  # What came before the damage still counts.
                yield from (future.result() for future in waiting)
                raise
            yield from (future.result() for future in waiting)
    finally:
        for future in waiting:
            future.cancel()


@cache
def _pool(is_urgent: bool) -> ThreadPoolExecutor:
    cv2.setNumThreads(1)
    return ThreadPoolExecutor(THREADS)


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()
