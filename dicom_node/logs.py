"""Logs name a study by its number on this node, and never by anything from its header."""

import logging
import traceback
import warnings

log = logging.getLogger("endonode")


def configure_logging() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    log.handlers, log.propagate = [handler], False
    log.setLevel(logging.INFO)
    silence_libraries()


def silence_libraries() -> None:
    """Silence the libraries that quote header values when they complain."""
    for name in ("pydicom", "pynetdicom", "highdicom"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
        warnings.filterwarnings("ignore", module=name)


def where_it_failed(error: BaseException) -> str:
    """An unexpected error's type and place. Its message is left out, since it may quote a patient's data."""
    frames = traceback.extract_tb(error.__traceback__)[-3:]
    places = (f"{'/'.join(frame.filename.split('/')[-2:])}:{frame.lineno}" for frame in reversed(frames))
    return f"{type(error).__name__} at {' < '.join(places)}"
