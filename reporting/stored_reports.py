"""A report as the file report.json, and the migration of those that versions up to 0.2.2 stored."""

import json
from typing import Any

from pydantic import TypeAdapter

from analyzers.stored_findings import upgraded
from reporting.context import Report

_REPORT = TypeAdapter(Report)


def report_json(report: Report) -> bytes:
    return _REPORT.dump_json(report)


def read_report(content: bytes) -> Report:
    """The report in this file. It raises ValueError if the file is damaged."""
    stored = json.loads(content)
    try:
        return _REPORT.validate_python(stored if "retraction" in stored else _upgraded(stored))
    except (AttributeError, KeyError, TypeError) as error:
        raise ValueError("it is not a report") from error


def _upgraded(stored: dict[str, Any]) -> dict[str, Any]:
    stored["retraction"] = stored.pop("withdrawal", None)
    stored["findings"]["findings"] = upgraded(stored["findings"]["findings"])
    if signature := stored.get("signature"):
        answers = signature["model_findings"] = upgraded(signature["model_findings"])
        signature["decisions"] = dict(zip((answer.id for answer in answers), signature["decisions"], strict=True))
    return stored
