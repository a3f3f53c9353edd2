"""A report in plain words, the same in every format."""

from collections.abc import Sequence

from analyzers.catalogue import declarations, kind_of
from analyzers.findings import Evidence, Finding, ModelIdentity, StudyFindings, as_percent
from analyzers.phrases import verdict_of
from analyzers.utilities.words import counted
from reporting.codes import EXAMINATIONS
from reporting.context import Report

NO_ANALYSIS_APPLIES = "no analysis applies"
_MOST_PROBLEMS_LISTED = 20


def headline_of(report: Report) -> list[str]:
    """The result in a line or two, for the top of a page and a row of the worklist."""
    if report.retraction is not None:
        return ["Result retracted"]
    lines = [line for analyzer in declarations() for line in analyzer.headline(report.current_findings)]
    return lines or [f"{EXAMINATIONS[report.findings.examination].meaning}: {_why_no_headline(report)}"]


def _why_no_headline(report: Report) -> str:
    if report.findings.no_analysis_applies:
        return NO_ANALYSIS_APPLIES
    answered = [finding for finding in report.current_findings if finding.value is not None]
    if any(kind_of(finding).waits_for_signature for finding in answered):
        return "see the findings"  # A headline may reach the EHR before the finding itself may.
    return "the analysis flagged nothing" if any(one.is_incidental for one in answered) else "nothing was graded"


def details_of(finding: Finding) -> list[str]:
    details = [note.text for note in finding.notes]
    if finding.at_least and finding.probabilities:
        chances = (f"{grade} or worse {as_percent(share)}%" for grade, share in finding.at_least.items())
        details.append(f"Probability of grade {', '.join(chances)}.")
    if finding.site_origin:
        details.append(f"Site named by: {', '.join(finding.site_origin)}.")
    if moments := [_moment(evidence) for evidence in finding.evidence if evidence.seconds is not None]:
        details.append(f"Seen at {', '.join(moments)}.")
    return details


def warnings_of(findings: StudyFindings) -> list[str]:
    warnings = ["SYNTHETIC STUDY: computer-made pictures, not a patient's."] if findings.synthetic else []
    if count := len(findings.problems):
        warnings.append(f"INCOMPLETE: {counted(count, 'object')} of this study could not be read in full.")
        listed = findings.problems[:_MOST_PROBLEMS_LISTED]
        warnings += [f"Object {problem.sop_instance_uid}: {problem.reason}." for problem in listed]
    return warnings


def status_of(report: Report) -> str:
    if report.retraction is not None:
        return "RESULT RETRACTED. Disregard every earlier automated result for this examination."
    if (signature := report.signature) is None:
        return "PRELIMINARY: automated analysis, not reviewed by a clinician."
    signer = f"{person_words(signature.name)}, {signature.organization}"
    kind = "FINAL, AMENDED" if signature.is_amendment else "FINAL"
    return f"{kind}: reviewed and signed by {signer}, on {report.issued_at_site:%Y-%m-%d at %H:%M}."


def narrative(report: Report, findings: Sequence[Finding]) -> list[str]:
    """The whole report, one statement a line."""
    if report.retraction is not None:
        return [status_of(report), f"Reason: {report.retraction}"]
    lines = [status_of(report), *warnings_of(report.findings), *succession_of(report)]
    lines.append(f"Examination: {EXAMINATIONS[report.findings.examination].meaning}.")
    if report.findings.no_analysis_applies:
        lines.append(f"{NO_ANALYSIS_APPLIES.capitalize()}.")
    if report.signature and report.signature.comment:
        lines.append(f"Signer's comment: {report.signature.comment}")
    lines += [" ".join([f"{verdict_of(finding)}.", *details_of(finding)]) for finding in findings]
    return lines + small_print(report, findings)


def succession_of(report: Report) -> list[str]:
    earlier = "result" if report.signature else "automated result"
    if not report.replaces:
        return []
    return [f"Version {report.version}. It replaces the earlier {earlier} for this examination."]


def small_print(report: Report, findings: Sequence[Finding]) -> list[str]:
    caveats = (kind_of(finding).caveat for finding in findings if finding.value is not None)
    starter = any(model.starter for model in report.findings.models)
    return [
        *report.findings.notes,
        *dict.fromkeys(caveat for caveat in caveats if caveat),
        f"Models: {'; '.join(map(model_words, report.findings.models))}.",
        "Not a certified medical device."
        + (" Starter models are for research and evaluation only." if starter else ""),
    ]


def person_words(dicom_name: str) -> str:
    """Every spelling of a name, family name first."""
    spellings = []
    for group in filter(None, dicom_name.split("=")):
        family, *others = group.split("^")
        given, middle, prefix, suffix = [*others, "", "", "", ""][:4]
        rest = " ".join(filter(None, (prefix, given, middle, suffix)))
        spellings.append(", ".join(filter(None, (family, rest))))
    return " / ".join(spellings)


def date_words(date: str) -> str:
    return f"{date[:4]}-{date[4:6]}-{date[6:]}" if date else ""


def time_words(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes}:{rest:02}"


def model_words(model: ModelIdentity) -> str:
    return f"{model.name} version {model.version} ({'starter' if model.starter else 'site'} model)"


def _moment(evidence: Evidence) -> str:
    return f"{time_words(evidence.seconds or 0)} (frame {evidence.frame})"
