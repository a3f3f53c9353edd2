"""A result's files. Each is made when first needed and then kept, so that a resend is identical."""

import hashlib
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from dicom_node.config import Ehr
from dicom_node.store.folder import DataFolder, write_durably
from dicom_node.store.tables import Result
from dicom_node.store.versions import analysis_behind, load_report
from reporting import companions
from reporting.context import Report
from reporting.kinds import ObjectKind
from reporting.oru import findings_for, observation_result
from reporting.oru_settings import OruSettings
from reporting.page import report_pdf, report_png


class Documents:
    """Reads all that it needs of the rows at once, so that it can be used after their transaction."""

    def __init__(self, folder: DataFolder, result: Result) -> None:
        self._data, self._result = folder, result
        self._folder, self._pictures = folder.of_result(result), folder.of_result(analysis_behind(result))

    @cached_property
    def report(self) -> Report:
        return load_report(self._data, self._result)

    def pdf(self) -> Path:
        return self._kept("report.pdf", lambda: report_pdf(self.report, self._picture))

    def dicom(self, kind: ObjectKind) -> bytes:
        """Empty where this version has no such object."""
        if kind == "image":  # Kept as PNG, which is a tenth of the size.
            png = self._kept("report.png", lambda: report_png(self.report, self._picture))
            return companions.secondary_capture(self.report, png.read_bytes())
        makers: dict[ObjectKind, Callable[[], bytes]] = {
            "pdf": lambda: companions.encapsulated_pdf(self.report, self.pdf().read_bytes()),
            "key-images": lambda: companions.key_object_selection(self.report) or b"",
        }
        return (self._folder / "sr.dcm" if kind == "sr" else self._kept(f"{kind}.dcm", makers[kind])).read_bytes()

    def oru(self, peer: Ehr, *, corrects: bool) -> Path:
        """Made anew only if the operator mends a setting."""
        names = set(OruSettings.model_fields) - (set() if peer.embed_pdf else {"embed_pdf"})
        settings = hashlib.sha256(peer.model_dump_json(include=names).encode()).hexdigest()[:8]

        def make() -> bytes:
            pdf = report_pdf(self.report, self._picture, findings_for(self.report, peer)) if peer.embed_pdf else None
            return observation_result(self.report, peer, peer.name, pdf=pdf, corrects=corrects)

        return self._kept(f"oru-{peer.name}-{settings}.hl7", make)

    def _picture(self, name: str) -> bytes:
        return (self._pictures / name).read_bytes()

    def _kept(self, name: str, make: Callable[[], bytes]) -> Path:
        if not (path := self._folder / name).exists():
            content = make()
            if not path.exists():  # Another thread or worker may have sent its own in the meantime.
                write_durably(path, content)
        return path
