"""Options that say where things lie in a recording."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from analyzers.annotations import Annotations
    from dicom_node.config.settings import Config

Segments = Annotated[Path | None, typer.Option(metavar="FILE", help="A CSV with the columns start and segment.")]
SmallBowel = Annotated[str, typer.Option(metavar="FROM-TO", help="Frames (1200-38000) or times (0:25:00-4:10:00).")]


def stated_annotations(config: "Config", segments: Path | None, small_bowel: str) -> "Annotations":
    from analyzers.annotations import Annotations, parse_bounds, read_segments
    from analyzers.segment_names import Vocabulary

    return Annotations(
        segments=read_segments(segments, Vocabulary(config.segments)) if segments else (),
        small_bowel=parse_bounds(small_bowel) if small_bowel else None,
    )
