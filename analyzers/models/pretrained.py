"""Find the weights of the shared encoder, which are too large to ship."""

import hashlib
import os
from pathlib import Path

from analyzers.errors import ModelError, first_line

ENCODER_NAME = "facebook/dinov2-small"
ENCODER_FILE = "dinov2-small.safetensors"
ENCODER_SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
FOLDER_VARIABLE = "ENDONODE_ENCODER_DIR"


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def encoder_weights() -> Path:
    """The checked weights: from the offline folder if one is named, else from the hub, once."""
    folder = os.environ.get(FOLDER_VARIABLE)
    path = Path(folder) / ENCODER_FILE if folder else _from_hub()
    if not path.is_file():
        raise ModelError(f"{path} is missing: fill the folder with `endonode models fetch --to FOLDER`")
    if sha256_of(path) != ENCODER_SHA256:
        raise ModelError(f"{path} is not the expected {ENCODER_NAME}: delete it and fetch it again")
    return path


def _from_hub() -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # Looking in the cache first keeps a node that has the weights off the network.
    cached = try_to_load_from_cache(ENCODER_NAME, "model.safetensors")
    if isinstance(cached, str):
        return Path(cached)
    try:
        return Path(hf_hub_download(ENCODER_NAME, "model.safetensors"))
    except Exception as error:  # The hub client lets its HTTP library's errors through.
        raise ModelError(
            f"cannot download {ENCODER_NAME} ({first_line(error)}); without internet, run "
            f"`endonode models fetch --to FOLDER` elsewhere and set {FOLDER_VARIABLE} to the folder"
        ) from error
