"""A finding in plain words, the same in every report and on every page."""

from analyzers.catalogue import kind_of
from analyzers.findings import Finding, Site, as_percent
from analyzers.utilities.words import lower_first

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
    odds = probabilities_of(finding)
    return f"{value_of(finding)} ({odds})" if odds else value_of(finding)


def probabilities_of(finding: Finding) -> str:
    """How sure the model is that the thing is there, and apart from that, of its value."""
    kind, parts = kind_of(finding), []
    if finding.presence is not None:
        parts.append(f"probability of a {lower_first(kind.caption or 'finding')} {as_percent(finding.presence)}%")
    if finding.certainty is not None:
        name = lower_first(kind.certainty_code.meaning) if kind.certainty_code else "probability"
        parts.append(f"{name} {finding.certainty}%")
    return "; ".join(parts)


def verdict_of(finding: Finding) -> str:
    return f"{title_of(finding)}: {answer_of(finding)}"
