"""The analyzers of this installation: every folder here that has a `declaration.py`."""

from functools import cache
from importlib import import_module
from pathlib import Path

from analyzers.declarations import Declaration, FindingKind
from analyzers.findings import Finding


@cache
def declarations() -> list[Declaration]:
    folders = [file.parent.name for file in Path(__file__).parent.glob("*/declaration.py")]
    found = [import_module(f"analyzers.{folder}.declaration").ANALYZER for folder in folders]
    return sorted(found, key=lambda analyzer: (analyzer.position, analyzer.name))


@cache
def kinds() -> dict[tuple[str, str], FindingKind]:
    return {(kind.analyzer, kind.name): kind for analyzer in declarations() for kind in analyzer.kinds}


def kind_of(finding: Finding) -> FindingKind:
    return kinds()[finding.analyzer, finding.name]


def analyzer_by_task() -> dict[str, Declaration]:
    """The owner of each model, with those that every frame passes through first."""
    shared_first = sorted(declarations(), key=lambda analyzer: analyzer.is_optional)
    return {task: analyzer for analyzer in shared_first for task in analyzer.tasks}


def check_analyzer_name(name: str) -> str:
    if name not in (names := [analyzer.name for analyzer in declarations() if analyzer.is_optional]):
        raise ValueError(f"{name!r} is not one of {', '.join(names)}")
    return name
