"""What one HL7 receiver expects."""

from typing import Literal

from pydantic import BaseModel


class OruSettings(BaseModel, extra="forbid", frozen=True):
    sending_application: str = "ENDONODE"
    sending_facility: str = "ENDOSCOPY"
    receiving_application: str = "EHR"
    receiving_facility: str = "HOSPITAL"
    character_set: Literal["utf-8", "latin-1", "ascii"] = "utf-8"
    patient_class: Literal["E", "I", "O", "U"] = "U"
    suggestions: bool = False
    """Whether unreviewed ICD-10 suggestions are wanted."""
    embed_pdf: bool = False
