"""Find out, without sending a result, whether a node could do its work."""

import os
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial

from analyzers.errors import EndonodeError
from analyzers.models.pretrained import encoder_weights
from dicom_node.admin.installed import models_of
from dicom_node.config.settings import Config, Destination
from dicom_node.delivery.destination import sender_for
from dicom_node.delivery.outcome import Kind
from dicom_node.errors import OperationError
from dicom_node.net.tls import server_context
from dicom_node.store.database import Store
from reporting.page import can_show

_SCRIPTS = {"Cyrillic": "Ж", "Arabic": "ع", "Devanagari": "क", "Thai": "ก", "Chinese": "山", "Korean": "한"}


def run_checks(config: Config) -> Iterator[tuple[str, bool, str]]:
    """Yield each check's name, whether it passed, and what it found."""
    checks: dict[str, Callable[[], str]] = {
        "models": partial(_models, config),
        "disk": partial(_disk, config),
        "fonts": _fonts,
        "time zone": partial(_time_zone, config),
        "receiver": partial(_receiver, config),
        **{f"destination {peer.name}": partial(_destination, config, peer) for peer in config.destinations},
    }
    for name, check in checks.items():
        try:
            yield name, True, check()
        except EndonodeError as error:
            yield name, False, str(error)


def _models(config: Config) -> str:
    models = models_of(config).load()
    encoder_weights()
    return f"{len(models)} models and the encoder match their hashes"


def _disk(config: Config) -> str:
    free = Store.of(config).folder.free_bytes() / 1e9
    if not os.access(config.data_dir, os.W_OK):
        raise OperationError(f"{config.data_dir} is not writable")
    if free < config.storage.reserve_gb:
        raise OperationError(f"{free:.1f} GB free is below storage.reserve_gb, so objects would be refused")
    return f"{free:.1f} GB free in {config.data_dir}"


def _receiver(config: Config) -> str:
    dicom = config.dicom
    if dicom.tls:
        server_context(dicom.tls)
    callers = ", ".join(caller.ae_title for caller in dicom.callers) or "any caller on this machine"
    return f"{dicom.ae_title} on {dicom.host}:{dicom.port}{' with TLS' if dicom.tls else ''}, for {callers}"


def _destination(config: Config, peer: Destination) -> str:
    outcome = sender_for(peer).probe(config, peer)
    if outcome.kind != Kind.DELIVERED:
        raise OperationError(str(outcome))
    return f"{peer.host}:{peer.port}: {outcome}"


def _time_zone(config: Config) -> str:
    now = f"it is {datetime.now().astimezone():%H:%M %z}"
    if config.time_zone:
        return f"{config.time_zone}, where {now}"
    return f"the system's, where {now}; set time_zone if the scopes' clocks show another time"


def _fonts() -> str:
    if lacking := [script for script, letter in _SCRIPTS.items() if not can_show(letter)]:
        return f"a report cannot show names in {', '.join(lacking)}: install fonts-noto-core and fonts-noto-cjk"
    return f"a report can show names in {', '.join(_SCRIPTS)}"
