"""The names of colon segments."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from analyzers.findings import Site

# English, German, French, Spanish and Latin. "Colon" and "Kolon" beside a name are passed over.
DEFAULT_NAMES = {
    Site.ILEUM: "terminal ileum, ileum, terminales ileum, ileum terminale, ileon, ileon terminal",
    Site.CECUM: "cecum, caecum, coecum, zokum, zoekum, zakum, zaekum, ciego",
    Site.ASCENDING: "ascending, ascendens, aszendens, ascendant, ascendente",
    Site.HEPATIC_FLEXURE: "hepatic flexure, right flexure, rechte flexur, angle droit, angle colique droit, "
    "angle hepatique, angulo hepatico, flexura hepatica",
    Site.TRANSVERSE: "transverse, transversum, querkolon, transverso",
    Site.SPLENIC_FLEXURE: "splenic flexure, left flexure, linke flexur, angle gauche, angle colique gauche, "
    "angle splenique, angulo esplenico, flexura esplenica",
    Site.DESCENDING: "descending, descendens, deszendens, descendant, descendente",
    Site.SIGMOID: "sigmoid, sigma, sigmoideum, sigmoide, sigmoides, sigmoideo",
    Site.RECTOSIGMOID: "rectosigmoid, rectosigmoid junction, rektosigmoid, rektosigmoidaler ubergang, rectosigmoide, "
    "charniere rectosigmoidienne, jonction rectosigmoidienne, rectosigma, union rectosigmoidea",
    Site.RECTUM: "rectum, rektum, recto",
}
_FILLER = re.compile(
    r"segmento?|site|location|lokalisation|localisation|localizacion|proximal|distal|[ck]olon|\d+cm|\d"
)


class Vocabulary:
    def __init__(self, site_names: Mapping[Site, Sequence[str]]) -> None:
        named = [(site, names.split(",")) for site, names in DEFAULT_NAMES.items()]
        self._sites = {
            key: site for site, names in [*named, *site_names.items()] for name in names if (key := _key(name))
        }

    def site_in(self, lines: Iterable[str]) -> Site | None:
        """The one segment that the lines name.

        A line must be a segment's name and nothing else, or a patient called Recto would be one.
        """
        sites = {self._sites.get(_key(line)) for line in lines} - {None}
        return sites.pop() if len(sites) == 1 else None


def _key(text: str) -> str:
    plain = "".join(letter for letter in unicodedata.normalize("NFKD", text.casefold()) if letter.isalnum())
    return _FILLER.sub("", plain)
