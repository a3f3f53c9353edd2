"""Rules in the config that narrow what is analyzed. They are compared, never evaluated."""

from collections.abc import Collection, Sequence
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel
from pydicom import Dataset

from analyzers.catalogue import check_analyzer_name
from analyzers.media.header import items_in, text_in


def check_ae_title(title: str) -> str:
    title = title.strip()
    if not 0 < len(title) <= 16 or not title.isascii() or not title.isprintable() or "\\" in title:
        raise ValueError("an AE title has 1 to 16 ASCII characters and no backslash")
    return title


AeTitle = Annotated[str, AfterValidator(check_ae_title)]


class Rule(BaseModel, extra="forbid", frozen=True):
    called_ae: AeTitle | None = None
    calling_ae: AeTitle | None = None
    study_description: str | None = None
    """A text that the description must contain, in any letter case."""
    procedure_code: str | None = None

    analyzers: list[Annotated[str, AfterValidator(check_analyzer_name)]] | None = None
    examination: Literal["colonoscopy", "gastroscopy", "capsule"] | None = None


def rule_for(
    rules: Sequence[Rule], headers: Sequence[Dataset], called: Collection[str] = (), calling: Collection[str] = ()
) -> Rule:
    """The first rule whose conditions all hold, or one that narrows nothing."""
    described = "\n".join({text_in(header, "StudyDescription") for header in headers}).casefold()
    codes = {text_in(item, "CodeValue") for header in headers for item in items_in(header, "ProcedureCodeSequence")}
    for rule in rules:
        conditions = ((rule.called_ae, called), (rule.calling_ae, calling), (rule.procedure_code, codes))
        if (rule.study_description or "").casefold() in described and all(
            wanted is None or wanted in found for wanted, found in conditions
        ):
            return rule
    return Rule()
