"""The migration of findings that versions up to 0.2.2 stored, which had no ids and no kinds of note."""

import json
from typing import Any

from analyzers.catalogue import kinds
from analyzers.continuity import with_distinct_ids
from analyzers.findings import Evidence, Finding, NoteKind, Site, StudyFindings

# Those versions wrote a fixed set of sentences. Any that is not listed counts as a caveat, and so is never dropped.
_NOTE_KINDS = {
    "Worst in": NoteKind.PLACE,
    "were not graded": NoteKind.GAP,
    "Corrected by the signer": NoteKind.REVIEW,
    **dict.fromkeys(
        ("Over ", "Shown by", "One lesion", "One frame in", "had a readable frame", "More than half"), NoteKind.DETAIL
    ),
}


def read_findings(content: bytes) -> StudyFindings:
    stored = json.loads(content)
    return StudyFindings.model_validate(stored | {"findings": upgraded(stored["findings"])})


def upgraded(stored: list[dict[str, Any]]) -> list[Finding]:
    return with_distinct_ids([Finding.model_validate(one) if "id" in one else _upgraded(one) for one in stored])


def _upgraded(stored: dict[str, Any]) -> Finding:
    analyzer, notes, site = stored["analyzer"], stored.get("notes", []), stored.get("site")
    evidence = [Evidence.model_validate(seen) for seen in stored.get("evidence", [])]
    key = kinds()[analyzer, stored["name"]].finding(stored["value"] or 0, site and Site(site), evidence=evidence).id
    note_kinds = [
        next((kind for words, kind in _NOTE_KINDS.items() if words in note), NoteKind.CAVEAT) for note in notes
    ]
    # A picture was kept of every frame, whatever it showed. Only these points are known to be endoscopy.
    timeline = [
        {"has_picture": {"mayo": point["value"] is not None, "readability": bool(point["value"])}.get(analyzer, False)}
        | point
        for point in stored.get("timeline", [])
    ]
    return Finding.model_validate(
        stored
        | {"id": key, "note_kinds": note_kinds, "timeline": timeline, "is_corrected": NoteKind.REVIEW in note_kinds}
    )
