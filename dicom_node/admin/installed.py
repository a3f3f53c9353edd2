"""Models that were installed into the data folder, where every worker finds them."""

import json
from pathlib import Path

from analyzers.models.folder import BUNDLE_FILES, ModelChoice, load_model
from dicom_node.config.settings import Config
from dicom_node.errors import OperationError
from dicom_node.store.database import Store
from dicom_node.store.folder import DataFolder, write_durably
from dicom_node.store.tables import AuditEntry

History = dict[str, list[str]]
"""The folders that were installed for each task, with the one in use last."""


def models_of(config: Config) -> ModelChoice:
    """The models in use. An installed model outranks the config's."""
    folder = DataFolder(config.data_dir)
    in_use = {task: folder.models / names[-1] for task, names in _history(folder).items() if names}
    return config.models.model_copy(update=in_use)


def install(config: Config, store: Store, source: Path, actor: str) -> str:
    from analyzers.pipeline import Pipeline

    model = load_model(source)
    task, name = model.card.task, f"{model.card.task}-{model.identity.sha256[:12]}"
    if task not in dict(config.models):
        raise OperationError(f"{source} is a model for {task!r}, which this node has no use for")
    # It runs once here, so that a model that cannot fails now and not on a patient's study.
    Pipeline(models_of(config).model_copy(update={task: source})).warm_up()
    for file in (file for file in BUNDLE_FILES if (source / file).exists()):
        write_durably(store.folder.models / name / file, (source / file).read_bytes())
    with store.writing() as session:
        history = _history(store.folder)
        if history.setdefault(task, [])[-1:] != [name]:
            history[task].append(name)
        done = _switch(config, store.folder, history, task)
        session.add(AuditEntry(actor=actor, action="install model", detail=done))
    return f"{done}. `endonode models rollback {task}` undoes this."


def roll_back(config: Config, store: Store, task: str, actor: str) -> str:
    with store.writing() as session:
        if not (history := _history(store.folder)).get(task):
            raise OperationError(f"no model is installed for {task!r}")
        history[task].pop()
        done = _switch(config, store.folder, history, task)
        session.add(AuditEntry(actor=actor, action="roll back model", detail=done))
    return f"{done}."


def _switch(config: Config, folder: DataFolder, history: History, task: str) -> str:
    model = load_model(folder.models / history[task][-1] if history[task] else config.models[task], task).identity
    write_durably(folder.models / "installed.json", json.dumps(history, indent=2).encode())
    return f"From the next study on, {task} is served by {model.name} {model.version}, hash {model.sha256[:12]}"


def _history(folder: DataFolder) -> History:
    file = folder.models / "installed.json"
    history: History = json.loads(file.read_text()) if file.exists() else {}
    return history
