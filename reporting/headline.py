"""A result in a sentence or two, for the top of a page and a row of the worklist."""

from collections import Counter
from collections.abc import Sequence

from analyzers.findings import Finding, Site
from reporting.codes import EXAMINATIONS
from reporting.context import Report
from reporting.wording import answer_of, value_words


def headline_of(report: Report) -> list[str]:
    if report.withdrawal is not None:
        return ["Result withdrawn"]
    findings = report.standing_findings
    lines = [line for finding in findings if (line := _line(finding, findings))]
    if lesions := Counter(value_words(found, found.value) for found in findings if found.name == "lesion"):
        kinds = ", ".join(f"{count} {kind[0].lower()}{kind[1:]}" for kind, count in lesions.most_common())
        lines.append(f"Polyp sightings: {kinds}")
    return lines or [f"{EXAMINATIONS[report.findings.examination].meaning}: nothing was graded"]


def _line(finding: Finding, findings: Sequence[Finding]) -> str | None:
    words = answer_of(finding) if finding.value is None else value_words(finding, finding.value)
    if finding.name == "adequate":
        return f"Bowel preparation: {words[0].lower()}{words[1:]}"
    if finding.name == "mean_score" and finding.value is not None:
        return f"Mean cleansing score {words}"
    if finding.name != "subscore" or finding.site != Site.OVERALL:
        return None
    if finding.value is None:
        return f"Mayo subscore {words}"
    others = (
        found for found in findings if found.name == "subscore" and found.site not in (Site.OVERALL, Site.UNKNOWN)
    )
    worst = [str(found.site) for found in others if found.value == finding.value != 0]
    places = " and ".join(filter(None, (", ".join(worst[:-1]), *worst[-1:])))
    return words + (f": worst in the {places}" if worst else "")
