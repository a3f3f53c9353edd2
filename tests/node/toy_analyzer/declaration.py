from analyzers.declarations import PERCENT, Chart, Declaration, FindingKind, private_code
from analyzers.findings import Site

BRIGHTNESS = FindingKind(
    "toy",
    "brightness",
    private_code("TOYLIGHT", "Brightness of the darkest picture"),
    unit=PERCENT,
    suffix="%",
    caveat="A toy says nothing of the patient.",
    chart=Chart("Light along the study", 0, 1, is_high_worse=False, precedence=9),
    choices=(0, 100),
)
LAMP = FindingKind(
    "toy",
    "lamp",
    private_code("TOYLAMP", "Lamp"),
    names={True: private_code("TOYON", "Always on"), False: private_code("TOYOFF", "Sometimes off")},
)


def _derive(draft):
    if (darkest := draft.first(BRIGHTNESS)) and darkest.value is not None:
        draft.put_derived(LAMP.finding(darkest.value > 5, Site.OVERALL), before=darkest)


def _headline(findings):
    return [f"The lamp was {LAMP.words(lamp.value).lower()}" for lamp in LAMP.among(findings)]


ANALYZER = Declaration("toy", __package__, 50, (BRIGHTNESS, LAMP), derive=_derive, headline=_headline)
