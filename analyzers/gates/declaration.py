"""The readable share of a video."""

from analyzers.declarations import PERCENT, Chart, Declaration, FindingKind, private_code

READABLE_SHARE = FindingKind(
    "readability",
    "readable_share",
    private_code("READABLE", "Readable share of the video"),
    unit=PERCENT,
    suffix="%",
    chart=Chart("Readable parts of the video", 0, 1, is_high_worse=False, precedence=0, opens_at_worst=False),
    rejection="Leave out",
)

_TASKS = {"examination": "Examination", "readability": "Readability", "view": "View", "stool": "Stool"}
ANALYZER = Declaration("readability", __package__, 90, (READABLE_SHARE,), _TASKS, is_optional=False)
