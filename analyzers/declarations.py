"""What an analyzer's folder declares: its kinds of finding, with their codes, wording and drawing.

Reports and the console read these, so nothing here or in a declaration loads a model.
"""

import hashlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from importlib.resources import files
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from analyzers.findings import Evidence, Finding, Site, Value

if TYPE_CHECKING:
    from analyzers.derivation import Draft

SCHEME = "99ENDONODE"
SITE_SCHEME = "99ENDONODESITE"


class Code(NamedTuple):
    value: str
    scheme_designator: str
    meaning: str


def private_code(value: str, meaning: str) -> Code:
    return Code(value, SCHEME, meaning)


def snomed(value: str, meaning: str) -> Code:
    return Code(value, "SCT", meaning)


def range_unit(lowest: int, highest: int) -> Code:
    return Code(f"{{{lowest}:{highest}}}", "UCUM", f"range: {lowest}:{highest}")


PERCENT = Code("%", "UCUM", "percent")


@dataclass(frozen=True)
class Chart:
    """How a finding's timeline is drawn."""

    title: str
    lowest: int
    highest: int
    is_high_worse: bool
    precedence: int = 1
    """A page has room for one chart, and takes that with the highest precedence."""
    opens_at_worst: bool = True

    def severity(self, value: float) -> float:
        """The value on a scale from 0, the best, to 1."""
        share = (value - self.lowest) / (self.highest - self.lowest)
        return share if self.is_high_worse else 1 - share


@dataclass(frozen=True)
class ColonMap:
    """How grades from 0 to 3 colour the segments of the colon diagram."""

    title: str
    legend: str


@dataclass(frozen=True, eq=False)
class FindingKind:
    analyzer: str
    name: str
    code: Code
    identified_by: Literal["site", "value", "picture"] = "site"
    """What tells it from the others of its kind, in this version and in the next."""

    unit: Code | None = None
    """The unit, where the value is a number."""
    names: Mapping[Value, Code] | None = None
    """The code of each value, where values have names. An ordered grade has these and a unit."""
    other_name: Callable[[Value], Code] | None = None
    """The code of a value that `names` lacks."""
    suffix: str = ""
    is_abnormal: Callable[[Value], bool] = lambda _: False
    caveat: str | None = None
    """A sentence for the small print of every report that has such a finding."""
    certainty_code: Code | None = None
    """The name of its value's probability, where the finding also has a `presence` that it could be taken for."""
    waits_for_signature: bool = False
    """Whether it reaches the EHR only once signed, or where the destination asks for it."""
    is_supplement: bool = False
    """Whether it only adds a figure to the finding before it, and so has no row or decision of its own."""

    chart: Chart | None = None
    colon_map: ColonMap | None = None
    caption: str | None = None
    """What its key frames are called, before its number. By default they are named by the site."""
    prominence: Callable[[Finding], float] = lambda _: 0
    """The rank of its key frames on the page, from 0 for a background fact to 3 for a severe finding."""

    choices: Sequence[Value] = ()
    """The values to which a signer may correct it, besides those that its model weighed."""
    rejection: str | None = None
    """The words of the choice that strikes it out. A kind without them can be called not assessable instead."""
    agreement: Callable[[Finding, Finding | None], dict[str, bool]] = lambda answer, signed: {}
    """Whether each task's model was right, from its answer and from what was signed in its place."""

    def finding(self, value: Value | None, site: Site | None = None, **fields: Any) -> Finding:
        label = {"site": site or "", "value": value, "picture": _mark_of(fields.get("evidence", [])[:1])}
        key = ".".join(filter(None, (self.analyzer, self.name, str(label[self.identified_by]).replace(" ", "-"))))
        return Finding(id=key, analyzer=self.analyzer, name=self.name, value=value, site=site, **fields)

    def among(self, findings: Iterable[Finding]) -> list[Finding]:
        return [finding for finding in findings if (finding.analyzer, finding.name) == (self.analyzer, self.name)]

    def code_of(self, value: Value) -> Code | None:
        if self.names and value in self.names:
            return self.names[value]
        return self.other_name(value) if self.other_name else None

    def words(self, value: Value | None) -> str:
        if value is None:
            return "not assessable"
        return code.meaning if (code := self.code_of(value)) else f"{value}{self.suffix}"


def same_value(answer: Finding, signed: Finding | None) -> dict[str, bool]:
    """The usual agreement: the model was right if its value was signed. Where it declined, nothing counts."""
    if answer.value is None or answer.model is None:
        return {}
    return {answer.model: signed is not None and signed.value == answer.value}


def _mark_of(evidence: Sequence[Evidence]) -> str:
    places = [(seen.sop_instance_uid, seen.frame, seen.outline[:1]) for seen in evidence]
    return hashlib.sha256(repr(places).encode()).hexdigest()[:10]


@dataclass(frozen=True)
class Declaration:
    """One analyzer. docs/architecture.md lists the modules that stand beside it in its folder."""

    name: str
    package: str
    position: int
    """Its place in a report. It may read the findings of analyzers at earlier places."""
    kinds: Sequence[FindingKind]
    tasks: Mapping[str, str] = field(default_factory=dict)
    """The title of each of its models' tasks. Each has a starter in the folder `starter`."""
    derive: Callable[["Draft"], None] = lambda draft: None
    """The rule that works out its derived findings from the observed ones."""
    headline: Callable[[Sequence[Finding]], list[str]] = lambda findings: []
    """Its part of the result in a line or two."""
    is_optional: bool = True
    """Whether a site's rule may switch it off."""
    borrowed_tasks: Sequence[str] = ()
    """Other analyzers' models that its answers depend on, so that a report names them too."""

    def starter(self, task: str) -> Path:
        return Path(str(files(self.package) / "starter" / task))

    def module(self, name: str) -> ModuleType | None:
        """One of its heavier modules, which are imported only by the process that needs them."""
        return import_module(f"{self.package}.{name}") if (files(self.package) / f"{name}.py").is_file() else None
