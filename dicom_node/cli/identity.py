"""Options that name a patient."""

from typing import Annotated

import typer

_PANEL = "Identity"
PatientId = Annotated[str, typer.Option("--patient-id", rich_help_panel=_PANEL)]
Issuer = Annotated[str, typer.Option("--issuer", help="Of the Patient ID.", rich_help_panel=_PANEL)]
Name = Annotated[str, typer.Option("--patient-name", metavar="FAMILY^GIVEN", rich_help_panel=_PANEL)]
BirthDate = Annotated[str, typer.Option("--birth-date", metavar="YYYY-MM-DD", rich_help_panel=_PANEL)]
Accession = Annotated[str, typer.Option("--accession", rich_help_panel=_PANEL)]
StudyDate = Annotated[str, typer.Option("--study-date", metavar="YYYY-MM-DD", rich_help_panel=_PANEL)]
Sex = Annotated[str, typer.Option("--sex", metavar="F|M|O", rich_help_panel=_PANEL)]
AdmissionId = Annotated[str, typer.Option("--admission-id", rich_help_panel=_PANEL)]
Placer = Annotated[str, typer.Option("--placer-number", rich_help_panel=_PANEL)]
Filler = Annotated[str, typer.Option("--filler-number", rich_help_panel=_PANEL)]
Referrer = Annotated[str, typer.Option("--referrer", metavar="FAMILY^GIVEN", rich_help_panel=_PANEL)]
