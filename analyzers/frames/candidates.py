"""A frame as the shared models see it. Each step runs once, and only if someone asks."""

from dataclasses import dataclass, replace

from analyzers.errors import MediaError
from analyzers.frames.evidence import Capture
from analyzers.frames.outlines import Outline, outlines_in, parts_of
from analyzers.media.frames import Frame, Mask, Picture
from analyzers.media.mucosa import Mucosa, extract_mucosa
from analyzers.models.encoder import Encoding
from analyzers.models.folder import Model
from analyzers.models.heads import class_probabilities, familiarity, patch_scorer
from analyzers.models.runtime import Floats
from analyzers.models.stool import hidden_share, patch_colours, stool_features, stool_probabilities
from analyzers.utilities.lazy import lazy


@dataclass
class CandidateFrame:
    sop_instance_uid: str
    frame: Frame
    models: dict[str, Model]
    stored_mask: Mask | None = None
    """Lesions that a person outlined, over the whole frame as it is stored."""
    is_hasty: bool = False
    """Whether it was taken from a video without comparing it with its neighbours."""
    damage: MediaError | None = None
    seeks_text: bool = True

    def is_intact(self) -> bool:
        try:
            return self.damage is None and self.picture.size > 0
        except MediaError as error:
            self.damage = error
            return False

    @property
    def is_encoded(self) -> bool:
        return "encoding" in vars(self)

    @property
    def was_seen(self) -> bool:
        return self.is_encoded or "glance" in vars(self)

    def seconds_from(self, other: "CandidateFrame") -> float:
        return abs((self.frame.seconds or 0) - (other.frame.seconds or 0))

    @lazy
    def picture(self) -> Picture:
        return self.frame.pixels()

    @lazy
    def given_mask(self) -> Mask | None:
        """The stored mask, laid over `picture`."""
        return None if self.stored_mask is None else self.frame.display.fitted(self.stored_mask, self.picture.shape)

    @lazy
    def glance(self) -> "CandidateFrame":
        """The frame without a search for text, only for choosing among frames: it saves a quarter of the time, and
        leaves any text in the picture.
        """
        return replace(self, frame=self.frame.showing(self.picture), seeks_text=False)

    @lazy
    def mucosa(self) -> Mucosa:
        return extract_mucosa(self.picture, seek_text=self.seeks_text)

    @lazy
    def model_input(self) -> Picture:
        return self.mucosa.model_input()

    @lazy
    def encoding(self) -> Encoding:
        if "glance" in vars(self) and not self.mucosa.lines:
            return self.glance.encoding
        return Encoding(self.model_input)

    @lazy
    def capture(self) -> Capture:
        return Capture.of(self.sop_instance_uid, self.frame, self.picture, self.mucosa)

    @lazy
    def examination(self) -> dict[str, float]:
        model = self.models["examination"]
        if familiarity(model.weights["prototypes"], self.encoding.summary) < model.card.settings["least_familiar"]:
            return {"other": 1.0}
        return class_probabilities(model, self.encoding.summary)

    @property
    def is_endoscopy(self) -> bool:
        return self.examination.get("other", 0) < 0.5

    @property
    def is_capsule(self) -> bool:
        return looks_like_capsule(self.examination)

    @lazy
    def readability(self) -> float:
        return class_probabilities(self.models["readability"], self.encoding.summary)["readable"]

    @property
    def is_readable(self) -> bool:
        return self.is_endoscopy and self.readability >= self.models["readability"].card.settings["threshold"]

    @lazy
    def view(self) -> str:
        return view_of(self.models["view"], self.encoding.summary)

    @lazy
    def colours(self) -> Floats:
        return patch_colours(self.model_input)

    @lazy
    def stool(self) -> Floats:
        """The probability that stool, turbid fluid or foam hides each patch."""
        return stool_probabilities(self.models["stool"].weights, stool_features(self.encoding.patches, self.colours))

    @property
    def hidden_share(self) -> float:
        return hidden_share(self.stool, self.colours)

    @lazy
    def outlines(self) -> list[Outline]:
        """All that may be a polyp, however doubtful, and largest first."""
        if self.given_mask is not None:
            return [Outline(part, 1.0) for part in parts_of(self.mucosa.place(self.given_mask))]
        model = self.models["lesions"]
        return outlines_in(patch_scorer(model)(self.encoding.shared), model.card.settings, self.stool)

    @property
    def polyps(self) -> list[Outline]:
        """The outlines that this frame alone is enough to report."""
        return [one for one in self.outlines if one.presence >= self.models["lesions"].card.settings["threshold"]]


def looks_like_capsule(examination_probabilities: dict[str, float]) -> bool:
    return examination_probabilities.get("capsule", 0) > 0.9


def view_of(model: Model, summary: Floats) -> str:
    """The view: white-light, intervention or enhanced-light."""
    probabilities = class_probabilities(model, summary)
    if probabilities.pop("white-light") >= model.card.settings["threshold"]:
        return "white-light"
    return max(probabilities, key=probabilities.__getitem__)
