"""Names drawn over real pictures, and how many are left in stored pictures and in an export."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from analyzers.frames.evidence import Capture, as_jpeg
from analyzers.media.frames import Frame, resize_mask
from analyzers.media.mucosa import extract_mucosa
from analyzers.media.pictures import read_picture
from analyzers.media.redaction import redacted
from analyzers.utilities.parallel import in_parallel
from benchmarks.measure import tell
from tests.support import objects
from tests.support.requirements import real

NAMES = ("ROE RICHARD", "Mustermann, Erika", "ID 0012345", "DOE^JANE", "01.02.1960", "Wu Li", "Testpatient")
COLOURS = ("white", "white", "white", "lime", "yellow", "cyan", "black", "silver", "darkorange", "blue")


def study(files, size, random, is_named=True):
    """One name in one place. For each picture: is it left when stored, and exported, withheld, and the added black."""
    ink, colour = Image.new("L", size), str(random.choice(COLOURS))
    font = ImageFont.load_default(round(random.uniform(0.02, 0.08) * size[1]))
    place = tuple(random.uniform((0.05, 0.03), (0.55, 0.88)) * size)
    name = str(random.choice(NAMES))
    ImageDraw.Draw(ink).text(place, name if is_named else "", 255, font)

    def stored(file):
        picture = Image.fromarray(objects.load(file, size))
        picture.paste(colour, mask=ink)
        frame = read_picture(io.BytesIO(as_jpeg(np.array(picture))))
        mucosa = extract_mucosa(frame)
        return mucosa, Capture.of(
            "", Frame(1, None, lambda: frame), frame, mucosa
        ).picture() | 1  # Only new black is 0.

    mucosas, pictures = zip(*in_parallel(stored, files), strict=True)
    for mucosa, exported in zip(mucosas, redacted(pictures), strict=True):
        letters = mucosa.place(np.array(ink) > 50)
        kept = exported is not None and resize_mask(exported.any(axis=2), *letters.shape)
        shown = mucosa.visible, mucosa.visible & kept
        left = ((letters & part).sum() > 0.15 * letters.sum() for part in shown)
        yield *left, exported is None, np.mean(shown[0] & ~shown[1])


def run():
    random, pools = np.random.default_rng(11), [real("colitis"), real("histology")]
    small, large = (352, 288), (640, 512)
    for count, pictures, size, is_named in (
        (100, 1, large, True),
        (40, 10, large, True),
        (400, 1, small, True),
        (100, 1, large, False),
        (100, 1, small, False),
    ):
        studies = [random.choice(pools[number % 2], pictures, replace=False) for number in range(count)]
        rows = [row for files in studies for row in study(files, size, random, is_named)]
        stored, exported, withheld, area = np.array(rows).T
        tell(
            f"{len(rows)} pictures of {size[1]} rows, {pictures} a study, with {'a' if is_named else 'no'} name",
            f"{stored.sum():.0f} left when stored, {exported.sum():.0f} when exported; "
            f"{withheld.sum():.0f} withheld, and {area[withheld == 0].mean():.1%} more black in the others",
        )
