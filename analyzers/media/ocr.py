"""RapidOCR's two networks on the node's runtime. Its own engine serves one thread, and pads each word to 320 pixels."""

import math
import threading
from functools import cache
from importlib.resources import files

import cv2
import numpy as np
import openvino
from rapidocr.ch_ppocr_rec.utils import CTCLabelDecode

from analyzers.media.frames import Picture
from analyzers.models.runtime import Compiled, compile_graph, core, when_first_called

SEARCH_SIDE = 448
_LEAST_READING_SCORE = 0.8
_LINE_HEIGHT, _WIDTHS = 48, (96, 160, 224, 320, 480, 800, 1600)
"""The sizes to which a line is scaled. They are few, as the runtime prepares kernels for each."""
_loading = threading.Lock()

text_likelihood = when_first_called(lambda: compile_graph(_graph("det", SEARCH_SIDE, SEARCH_SIDE)))
"""The likelihood of text at each pixel of a square.

It has one shape, which runs a quarter faster, and each further one would cost 100 MB.
"""


def recognize(line: Picture) -> str:
    with _loading:
        network, alphabet = _recognizer()
    width = min(math.ceil(_LINE_HEIGHT * line.shape[1] / line.shape[0]), _WIDTHS[-1])
    scaled = cv2.dnn.blobFromImage(line, 1 / 127.5, (width, _LINE_HEIGHT), (127.5,) * 3, swapRB=True)[0]
    padding = next(padded for padded in _WIDTHS if padded >= width) - width
    ((text, score),), _ = alphabet(network(np.pad(scaled, ((0, 0), (0, 0), (0, padding))))[None])
    return str(text) if score >= _LEAST_READING_SCORE else ""


@cache
def _recognizer() -> tuple[Compiled, CTCLabelDecode]:
    graph = _graph("rec", _LINE_HEIGHT, -1)
    return compile_graph(graph), CTCLabelDecode(graph.get_rt_info(["framework", "character"]).astype(str).splitlines())


def _graph(part: str, rows: int, columns: int) -> openvino.Model:
    graph = core().read_model(str(files("rapidocr") / f"models/PP-OCRv6_{part}_small.onnx"))
    graph.reshape([1, 3, rows, columns])
    return graph
