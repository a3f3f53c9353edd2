"""Decode and infer in a warm child process, so that a crash or a hang costs one study."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

from analyzers.errors import EndonodeError
from analyzers.models.folder import ModelChoice
from analyzers.progress import Progress
from analyzers.request import Analysis, Request
from dicom_node.errors import AnalysisError
from dicom_node.jobs.processes import exit_with_parent
from dicom_node.logs import log, silence_libraries, where_it_failed

_START_SECONDS = 600


class Worker:
    """The analysis process, which serves one study at a time."""

    def __init__(self, models: ModelChoice, stall_seconds: float) -> None:
        self._models, self._stall_seconds = models, stall_seconds
        self._lock, self._is_ready = threading.Lock(), False
        self._process, self._pipe = self._start()

    def analyze(self, request: Request, models: ModelChoice, progress: Progress) -> Analysis:
        with self._lock:
            if not self._process.is_alive() or models != self._models:
                self._models = models
                self._restart()
            try:
                return self._converse(request, progress)
            except (EOFError, OSError) as error:
                self._restart()
                hung = f"the analysis made no progress for {self._stall_seconds:g} seconds"
                raise AnalysisError(
                    hung if isinstance(error, TimeoutError) else "the analysis process crashed"
                ) from error
            except BaseException:
                self._restart()  # Or the next study would read this one's answer.
                raise

    def _converse(self, request: Request, progress: Progress) -> Analysis:
        if not self._is_ready:
            # Converting a network leaves 700 MB of torch behind. A new process finds it in the cache.
            if self._receive(_START_SECONDS) == "converted":
                self._restart()
                self._receive(_START_SECONDS)
            self._is_ready = True
        with self._deadline(self._stall_seconds):
            self._pipe.send(request)
        while not isinstance(message := self._receive(self._stall_seconds), Analysis):
            assert isinstance(message, tuple)
            progress(*message)
        return message

    def _receive(self, seconds: float) -> object:
        if not self._pipe.poll(seconds):
            raise TimeoutError
        with self._deadline(seconds):
            message = self._pipe.recv()
        if isinstance(message, AnalysisError):
            raise message
        return message

    @contextmanager
    def _deadline(self, seconds: float) -> Iterator[None]:
        """Kill the process if the block takes too long.

        A message that outgrows the pipe blocks for as long as the other end is frozen, unless that is killed.
        """
        timer, started = threading.Timer(seconds, self._process.kill), time.monotonic()
        timer.start()
        try:
            yield
        except (EOFError, OSError) as error:
            if time.monotonic() - started >= seconds:
                raise TimeoutError from error
            raise
        finally:
            timer.cancel()

    def _start(self) -> tuple[BaseProcess, Connection]:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(self._models, theirs), daemon=True)
        process.start()
        theirs.close()
        self._is_ready = False
        log.info("Started the analysis process, pid %s", process.pid)
        return process, ours

    def _restart(self) -> None:
        self.stop()
        self._process, self._pipe = self._start()

    def stop(self) -> None:
        self._process.kill()
        self._process.join()
        self._pipe.close()


def _serve(models: ModelChoice, pipe: Connection) -> None:
    # A signal to the whole process group is the parent's to handle, so that it can drain.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    exit_with_parent()
    os.nice(10)  # A scope that is sending, and a clinician at the console, come first.
    silence_libraries()
    try:
        from analyzers.models.cuda import has_cuda
        from analyzers.pipeline import Pipeline

        pipeline = Pipeline(models)
        pipeline.warm_up()
        pipe.send("converted" if "torch" in sys.modules and not has_cuda() else "ready")
        while True:
            pipe.send(pipeline.analyze(pipe.recv(), lambda stage, share: pipe.send((stage, share))))
    except (EOFError, BrokenPipeError):
        return
    except Exception as error:
        pipe.send(AnalysisError(str(error) if isinstance(error, EndonodeError) else where_it_failed(error)))
