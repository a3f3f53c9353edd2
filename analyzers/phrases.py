"""A finding in plain words, the same in every report and on every page."""

from analyzers.catalogue import kind_of
from analyzers.findings import Finding, Site

_SITE_WORDS = {Site.UNKNOWN: "segment not named"}


def title_of(finding: Finding) -> str:
    name = kind_of(finding).code.meaning + (f" {finding.number}" if finding.number else "")
    return f"{name} ({_SITE_WORDS.get(finding.site, finding.site)})" if finding.site else name


def value_of(finding: Finding) -> str:
    return kind_of(finding).words(finding.value)


def answer_of(finding: Finding) -> str:
    """The value with its probability, or the reason why there is none."""
    if finding.value is None:
        return f"{value_of(finding)}, {finding.reason}"
    certainty = finding.certainty
    return value_of(finding) if certainty is None else f"{value_of(finding)} (probability {certainty}%)"


def verdict_of(finding: Finding) -> str:
    return f"{title_of(finding)}: {answer_of(finding)}"
