"""What a model says about itself."""

from pydantic import BaseModel


class Figure(BaseModel):
    """A figure, measured out of fold, with a 95% interval from a bootstrap over groups."""

    value: float
    low: float
    high: float
    count: int

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.low:.3f} to {self.high:.3f})"


class Provenance(BaseModel):
    """The part of a card that only a model's author knows."""

    name: str
    version: str = "1"
    starter: bool = False
    data: str = "Not stated."
    terms: str = "Not stated."
    limits: list[str] = []


class Card(Provenance):
    task: str
    recipe: str = "default"
    description: str
    classes: list[str]
    absent: list[str] = []
    """Classes of the task that had too few examples."""
    preprocessing: str
    settings: dict[str, float] = {}
    """Thresholds and other numbers that inference needs."""
    examples: dict[str, int]
    """Training pictures by label."""
    figures: dict[str, Figure]


def card_as_markdown(card: Card) -> str:
    sections = {
        f"# {card.name} {card.version}": card.description,
        "## Input": card.preprocessing,
        "## Output": ", ".join(card.classes)
        + "."
        + "".join(f" {name} had too few examples, and is never predicted." for name in card.absent)
        + "".join(f" `{name}` is {value:.4g}." for name, value in card.settings.items()),
        "## Data": f"{card.data}\n\nPictures by label: "
        + "; ".join(f"{label}: {count}" for label, count in card.examples.items())
        + ".",
        "## Figures": "Out of fold, with 95% intervals from a bootstrap over groups.\n\n"
        "| Figure | Value | Pictures |\n|---|---|---|\n"
        + "\n".join(f"| {name} | {figure} | {figure.count} |" for name, figure in card.figures.items()),
        "## Limits": "\n".join(f"- {limit}" for limit in card.limits) or "Not stated.",
        "## Terms": card.terms,
    }
    return "\n\n".join(f"{title}\n\n{text}" for title, text in sections.items()) + "\n"
