"""A report in plain words, the same in every format."""

from collections.abc import Sequence

from analyzers.findings import Evidence, Finding, ModelIdentity, StudyFindings, Value
from reporting.codes import EXAMINATIONS, SITE_WORDS, certainty_of, concept_of
from reporting.context import Report

_MOST_PROBLEMS_LISTED = 20


def title_of(finding: Finding) -> str:
    name = concept_of(finding).code.meaning + (f" {finding.number}" if finding.number else "")
    return f"{name} ({SITE_WORDS.get(finding.site, finding.site)})" if finding.site else name


def value_words(finding: Finding, value: Value | None) -> str:
    concept = concept_of(finding)
    if value is None:
        return "not assessable"
    return concept.coded(value).meaning if concept.coded else f"{value}{concept.suffix}"


def answer_of(finding: Finding) -> str:
    words, certainty = value_words(finding, finding.value), certainty_of(finding)
    if finding.value is None:
        return f"{words}, {finding.reason}"
    return words if certainty is None else f"{words} (probability {certainty}%)"


def verdict_of(finding: Finding) -> str:
    return f"{title_of(finding)}: {answer_of(finding)}"


def details_of(finding: Finding) -> list[str]:
    details = list(finding.notes)
    if finding.at_least and finding.probabilities:
        chances = (f"{grade} or worse {min(99, round(100 * share))}%" for grade, share in finding.at_least.items())
        details.append(f"Probability of grade {', '.join(chances)}.")
    if finding.site_origin:
        details.append(f"Site named by: {', '.join(finding.site_origin)}.")
    if moments := [_moment(evidence) for evidence in finding.evidence if evidence.seconds is not None]:
        details.append(f"Seen at {', '.join(moments)}.")
    return details


def warnings_of(findings: StudyFindings) -> list[str]:
    warnings = ["SYNTHETIC STUDY: computer-made pictures, not a patient's."] if findings.synthetic else []
    if count := len(findings.problems):
        warnings.append(f"INCOMPLETE: {count} object{'s' * (count > 1)} of this study could not be read in full.")
        listed = findings.problems[:_MOST_PROBLEMS_LISTED]
        warnings += [f"Object {problem.sop_instance_uid}: {problem.reason}." for problem in listed]
    return warnings


def status_of(report: Report) -> str:
    if report.withdrawal is not None:
        return "RESULT WITHDRAWN. Disregard every earlier automated result for this examination."
    if (signature := report.signature) is None:
        return "PRELIMINARY: automated analysis, not reviewed by a clinician."
    signer = f"{person_words(signature.name)}, {signature.organization}"
    kind = "FINAL, AMENDED" if signature.is_amendment else "FINAL"
    return f"{kind}: reviewed and signed by {signer}, on {report.issued_at_site:%Y-%m-%d at %H:%M}."


def narrative(report: Report, findings: Sequence[Finding]) -> list[str]:
    """The whole report, one statement a line."""
    if report.withdrawal is not None:
        return [status_of(report), f"Reason: {report.withdrawal}"]
    lines = [status_of(report), *warnings_of(report.findings), *succession_of(report)]
    lines.append(f"Examination: {EXAMINATIONS[report.findings.examination].meaning}.")
    if report.signature and report.signature.comment:
        lines.append(f"Signer's comment: {report.signature.comment}")
    lines += [" ".join([f"{verdict_of(finding)}.", *details_of(finding)]) for finding in findings]
    return lines + small_print(report, findings)


def succession_of(report: Report) -> list[str]:
    earlier = "result" if report.signature else "automated result"
    return [f"Version {report.version}. It replaces the earlier {earlier} for this examination."] * bool(
        report.replaces
    )


def small_print(report: Report, findings: Sequence[Finding]) -> list[str]:
    caveats = (concept_of(finding).caveat for finding in findings if finding.value is not None)
    starter = any(model.starter for model in report.findings.models)
    return [
        *report.findings.notes,
        *dict.fromkeys(caveat for caveat in caveats if caveat),
        f"Models: {'; '.join(map(model_words, report.findings.models))}.",
        "Not a certified medical device." + " Starter models are for research and evaluation only." * starter,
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
