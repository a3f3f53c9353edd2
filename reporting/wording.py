"""A report in plain words, the same in every format."""

from collections.abc import Sequence

from analyzers.findings import Evidence, Finding, ModelIdentity, StudyFindings
from reporting.codes import EXAMINATIONS, SITE_WORDS, certainty_of, concept_of
from reporting.context import Report

_MOST_PROBLEMS_LISTED = 20


def title_of(finding: Finding) -> str:
    name = concept_of(finding).code.meaning + (f" {finding.number}" if finding.number else "")
    return f"{name} ({SITE_WORDS.get(finding.site, finding.site)})" if finding.site else name


def verdict_of(finding: Finding) -> str:
    concept = concept_of(finding)
    if finding.value is None:
        return f"{title_of(finding)}: not assessable, {finding.reason}"
    value = concept.coded(finding.value).meaning if concept.coded else f"{finding.value}{concept.suffix}"
    certainty = certainty_of(finding)
    return f"{title_of(finding)}: {value}" + ("" if certainty is None else f" (probability {certainty}%)")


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


def narrative(report: Report, findings: Sequence[Finding]) -> list[str]:
    """The whole report, one statement a line."""
    if report.withdrawal is not None:
        return [
            "RESULT WITHDRAWN. Disregard every earlier automated result for this examination.",
            f"Reason: {report.withdrawal}",
        ]
    lines = ["PRELIMINARY: automated analysis, not reviewed by a clinician.", *warnings_of(report.findings)]
    if report.replaces:
        lines.append(f"Version {report.version}. It replaces the earlier automated result for this examination.")
    lines.append(f"Examination: {EXAMINATIONS[report.findings.examination].meaning}.")
    lines += [" ".join([f"{verdict_of(finding)}.", *details_of(finding)]) for finding in findings]
    lines += report.findings.notes
    caveats = (concept_of(finding).caveat for finding in findings if finding.value is not None)
    lines += dict.fromkeys(caveat for caveat in caveats if caveat)
    lines.append(f"Models: {'; '.join(map(model_words, report.findings.models))}.")
    starter = any(model.starter for model in report.findings.models)
    lines.append("Not a certified medical device." + " Starter models are for research and evaluation only." * starter)
    return lines


def model_words(model: ModelIdentity) -> str:
    return f"{model.name} version {model.version} ({'starter' if model.starter else 'site'} model)"


def _moment(evidence: Evidence) -> str:
    minutes, seconds = divmod(int(evidence.seconds or 0), 60)
    return f"{minutes}:{seconds:02} (frame {evidence.frame})"
