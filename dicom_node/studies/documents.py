"""A result's files. Each is made when first needed and then kept, so that a resend is identical.

No file is trusted for where it lies: the report must be its row's, and each document must be that report's.
"""

import json
import re
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path

from analyzers.findings import Finding
from dicom_node.errors import DocumentError
from dicom_node.logs import log
from dicom_node.store.folder import DataFolder, write_durably
from dicom_node.store.tables import Result
from dicom_node.store.versions import analysis_behind, load_report
from reporting import companions
from reporting.context import Report
from reporting.kinds import ObjectKind
from reporting.ownership import is_dicom_of, is_pdf_of
from reporting.page import report_pdf, report_png
from reporting.sr import structured_report


class Documents:
    """A result's documents. It reads the rows at once, so that it can be used after their transaction."""

    def __init__(self, folder: DataFolder, result: Result) -> None:
        self._data, self._result = folder, result
        self._folder, self._pictures = folder.of_result(result), folder.of_result(analysis_behind(result))

    @cached_property
    def report(self) -> Report:
        return load_report(self._data, self._result)

    def pdf(self) -> bytes:
        return self.kept("report.pdf", lambda: report_pdf(self.report, self._picture), partial(is_pdf_of, self.report))

    def dicom(self, kind: ObjectKind) -> bytes:
        """The DICOM file, which is empty where this version has no such object."""
        if kind == "image":  # Drawn each time, as nothing could tell whose page a kept picture shows.
            return companions.secondary_capture(self.report, report_png(self.report, self._picture))
        makers: dict[ObjectKind, Callable[[], bytes]] = {
            "sr": lambda: structured_report(self.report),
            "pdf": lambda: companions.encapsulated_pdf(self.report, self.pdf()),
            "key-images": lambda: companions.key_object_selection(self.report) or b"",
        }
        return self.kept(f"{kind}.dcm", makers[kind], partial(is_dicom_of, self.report, kind))

    def pdf_of(self, findings: Sequence[Finding]) -> bytes:
        """The page with only these findings, which is not kept."""
        return report_pdf(self.report, self._picture, findings)

    def all_kept(self, name: re.Pattern[str]) -> list[bytes]:
        return [path.read_bytes() for path in sorted(self._folder.glob("*")) if name.fullmatch(path.name)]

    @cached_property
    def _checked_pictures(self) -> Path:
        findings = json.loads((self._pictures / "findings.json").read_bytes())
        if findings["study_instance_uid"] != self.report.context.study_instance_uid:
            raise DocumentError("the pictures in this result's folder are another study's: run `endonode reanalyze`")
        return self._pictures

    def _picture(self, name: str) -> bytes:
        return (self._checked_pictures / name).read_bytes()

    def kept(self, name: str, make: Callable[[], bytes], is_ours: Callable[[bytes], bool]) -> bytes:
        path = self._folder / name
        if was_there := path.exists():
            if is_ours(content := path.read_bytes()):
                return content
            log.warning("Study %d: %s does not show whose it is, and is made anew", self._result.study_id, name)
        if not (content := make()):
            return b""
        if was_there or not path.exists():  # Another thread or worker may have sent its own in the meantime.
            write_durably(path, content)
        if not is_ours(content := path.read_bytes()):
            raise DocumentError(f"{name} does not name this result's patient and study, so it was not sent")
        return content
