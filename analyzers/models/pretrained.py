"""Find pretrained weights, which are too large to ship."""

import hashlib
import os
from pathlib import Path

from analyzers.errors import ModelError, first_line

ENCODER_NAME = "facebook/dinov2-small"
ENCODER_FILE = "dinov2-small.safetensors"
ENCODER_SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
FOLDER_VARIABLE = "ENDONODE_ENCODER_DIR"
_OFFLINE_ADVICE = (
    f"; without internet, run `endonode models fetch --to FOLDER` elsewhere and set {FOLDER_VARIABLE} to it"
)
_RESNET_SHA256 = {
    18: "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    50: "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
}


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def encoder_weights() -> Path:
    """The checked weights: from the offline folder if one is named, else from the hub, once."""
    folder = os.environ.get(FOLDER_VARIABLE)
    path = Path(folder) / ENCODER_FILE if folder else _from_hub(ENCODER_NAME, _OFFLINE_ADVICE)
    if not path.is_file():
        raise ModelError(f"{path} is missing: fill the folder with `endonode models fetch --to FOLDER`")
    return _checked(path, ENCODER_NAME, ENCODER_SHA256)


def resnet_weights(depth: int = 18) -> Path:
    """The ResNet's ImageNet weights, which only training needs."""
    name = f"timm/resnet{depth}.a1_in1k"
    return _checked(_from_hub(name), name, _RESNET_SHA256[depth])


def _checked(path: Path, name: str, sha256: str) -> Path:
    if sha256_of(path) != sha256:
        raise ModelError(f"{path} is not the expected {name}: delete it and fetch it again")
    return path


def _from_hub(name: str, advice: str = "") -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # Looking in the cache first keeps a node that has the weights off the network.
    cached = try_to_load_from_cache(name, "model.safetensors")
    if isinstance(cached, str):
        return Path(cached)
    try:
        return Path(hf_hub_download(name, "model.safetensors"))
    except Exception as error:  # The hub client lets its HTTP library's errors through.
        raise ModelError(f"cannot download {name} ({first_line(error)}){advice}") from error
