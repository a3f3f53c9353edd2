"""Write deploy/requirements*.txt from the versions that are installed."""

from importlib.metadata import requires, version
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


def needs(name: str, extras: set[str], found: set[str]) -> set[str]:
    for requirement in map(Requirement, requires(name) or []):
        if requirement.marker and not any(requirement.marker.evaluate({"extra": extra}) for extra in {"", *extras}):
            continue
        if (needed := canonicalize_name(requirement.name)) not in found or requirement.extras:
            found.add(needed)
            needs(needed, requirement.extras, found)
    return found


def write(file: str, names: set[str]) -> None:
    # Without its local part, the pin of torch admits the CPU build and the CUDA build alike.
    pins = "".join(f"{name}=={version(name).partition('+')[0]}\n" for name in sorted(names))
    Path("deploy", file).write_text(f"# Written by `make pins`.\n{pins}")


if __name__ == "__main__":
    runtime = needs("endonode", set(), set())
    write("requirements.txt", runtime)
    write("requirements-dev.txt", needs("endonode", {"dev"}, set()) - runtime)
