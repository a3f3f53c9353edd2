"""Choose a transfer syntax for each presentation context that a sender proposes."""

from collections.abc import Sequence

from pydicom import uid
from pynetdicom.presentation import PresentationContext

from analyzers.media.storage import TRANSFER_SYNTAXES

_VIDEO_CLASSES = (uid.VideoEndoscopicImageStorage, uid.VideoPhotographicImageStorage)


def narrow_to_choice(contexts: Sequence[PresentationContext]) -> None:
    """Leave one syntax in each context.

    pynetdicom would choose by the receiver's order, which is the same for every context.
    """
    for context in contexts:
        if offered := [syntax for syntax in context.transfer_syntax if syntax in TRANSFER_SYNTAXES]:
            context.transfer_syntax = [_choice(context.abstract_syntax, offered)]


def _choice(sop_class: uid.UID | None, offered: Sequence[uid.UID]) -> uid.UID:
    """The sender's first that suits the class, and failing that its first."""
    video = [syntax for syntax in offered if syntax in uid.MPEGTransferSyntaxes]
    if sop_class in _VIDEO_CLASSES:
        suitable = video or [syntax for syntax in offered if syntax.is_compressed]
    elif sop_class == uid.MultiFrameTrueColorSecondaryCaptureImageStorage:
        # It holds either video or pictures, and a sender seldom can decompress video.
        suitable = [syntax for syntax in offered if syntax.is_compressed or not video]
    else:
        suitable = [syntax for syntax in offered if syntax not in video]
    return (suitable or offered)[0]
