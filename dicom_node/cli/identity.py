"""Options that name a patient."""

from typing import TYPE_CHECKING, Annotated

import typer

from dicom_node.errors import OperationError

if TYPE_CHECKING:
    from reporting.identity import Patient

_PANEL = "Identity"
PatientId = Annotated[str, typer.Option("--patient-id", rich_help_panel=_PANEL)]
Issuer = Annotated[str, typer.Option("--issuer", help="Of the Patient ID.", rich_help_panel=_PANEL)]
Name = Annotated[str, typer.Option("--patient-name", metavar="FAMILY^GIVEN", rich_help_panel=_PANEL)]
BirthDate = Annotated[str, typer.Option("--birth-date", metavar="YYYY-MM-DD", rich_help_panel=_PANEL)]
Accession = Annotated[str, typer.Option("--accession", rich_help_panel=_PANEL)]
StudyDate = Annotated[str, typer.Option("--study-date", metavar="YYYY-MM-DD", rich_help_panel=_PANEL)]


def stated_patient(patient_id: str, issuer: str, name: str, birth_date: str) -> "Patient":
    from reporting.identity import Patient

    return Patient(
        id=stated_text("--patient-id", patient_id, 64),
        issuer=stated_text("--issuer", issuer, 64),
        name=stated_text("--patient-name", name, 64),
        birth_date=stated_date("--birth-date", birth_date),
    )


def stated_text(option: str, text: str, longest: int) -> str:
    if len(text) > longest or "\\" in text or not text.isprintable():
        raise OperationError(f"{option} takes at most {longest} printable characters, and no backslash")
    return text.strip()


def stated_date(option: str, text: str) -> str:
    from reporting.identity import clean_date

    if text and not clean_date(text):
        raise OperationError(f"{option} {text} is not a date in the form YYYY-MM-DD")
    return clean_date(text)
