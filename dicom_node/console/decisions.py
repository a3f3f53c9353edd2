"""The choices that a signer has for a finding, as a form offers them and sends them back."""

from collections.abc import Sequence

from fastapi import HTTPException
from starlette.datastructures import FormData

from analyzers.findings import Finding
from dicom_node.console.visit import text_of
from reporting.context import Decision
from reporting.review import choices_for
from reporting.wording import value_words


def options_for(finding: Finding) -> dict[str, tuple[str, Decision]]:
    """Each one's words and meaning, by the value that the form sends."""
    options = {"accept": ("Accept", Decision())}
    for value in (choices := choices_for(finding)):
        if value != finding.value:
            options[f"to-{value}"] = f"Correct to: {value_words(finding, value)}", Decision("corrected", value)
    if finding.name == "lesion":
        options["reject"] = "Reject: not a polyp", Decision("rejected")
    elif not choices:
        options["reject"] = "Leave out", Decision("rejected")
    elif finding.value is not None:
        options["unassessable"] = "Correct to: not assessable", Decision("corrected")
    return options


def decisions_in(form: FormData, findings: Sequence[Finding]) -> list[Decision]:
    try:
        return [options_for(found)[text_of(form, f"finding-{index}")][1] for index, found in enumerate(findings)]
    except KeyError as error:
        raise HTTPException(400, "Every finding needs a decision. Reload the page and try again.") from error
