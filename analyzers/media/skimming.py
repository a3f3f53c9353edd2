"""Number a video's frames from its packets, and decode only those that someone asks for.

A frame's number is its rank by timestamp. Wherever a stream gives reason to doubt that, it is decoded in full.
"""

from collections.abc import Iterator
from typing import cast

import av
from av.container import Flags, InputContainer
from av.video.frame import PictureType
from av.video.stream import VideoStream

from analyzers.media.completeness import Readable, container_of
from analyzers.media.display import Display
from analyzers.media.frame_groups import Codec, Group, IrregularError, Packet
from analyzers.media.frames import Frame
from analyzers.media.limits import check_dimensions
from analyzers.media.video import (
    Clock,
    Video,
    has_a_timed_packet_for_each_frame,
    open_video,
    video_frames,
)

_MOST_PACKETS, _MOST_BYTES = 900, 64_000_000
"""The limits between two key frames. Past these, skipping saves little and the packets would fill the memory."""
_CHECKED_KEY_FRAMES = 2


def skimmed_frames(file: Readable, announced_frames: int = 0, announced_aspect: float = 1) -> Iterator[Frame]:
    """The stream's frames, undecoded, without the few that need the key frame before the last."""
    number = 0
    try:
        with open_video(file) as video:
            clock, tick = Clock(video.stream), float(video.stream.time_base or 0)
            for group, display in _groups(video, announced_aspect):
                for timestamp in sorted(group.timestamps):
                    number += 1
                    check_dimensions(0, 0, number)
                    seconds = clock.seconds_at(timestamp * tick)
                    # A smeared or dark view compresses well, so the largest key frame is the likeliest to be readable.
                    preference = group.key_bytes if timestamp == group.start else 0
                    if timestamp >= group.start:
                        yield Frame(number, seconds, group.pixels_at(timestamp), preference).displayed(display)
            video.check_all_read(number, number, announced_frames)
            if container_of(video.stream).startswith("mpeg"):  # Nothing else tells of a cut between two of its packs.
                group.check_end()
    except IrregularError:
        yield from (frame for frame in video_frames(file, announced_frames, announced_aspect) if frame.number > number)


def _groups(video: Video, announced_aspect: float) -> Iterator[tuple[Group, Display]]:
    codec, display, checked = Codec.of(video.stream.codec_context), None, 0
    video.stream.codec_context.thread_count = 1  # It decodes one frame.
    try:
        for packets in _between_key_frames(video.container, video.stream, codec):
            if not (group := Group(codec, packets)).timestamps:
                continue
            first = None
            if not display:
                if min(group.timestamps) < group.start:
                    raise IrregularError
                # Only the stream's own decoder hears of the container's rotation.
                first = group.first_shown(video.stream.codec_context)
                display = video.display(first, announced_aspect)
            # Streams that refresh a strip at a time flag frames as key that are not whole.
            if checked < _CHECKED_KEY_FRAMES and not packets[0].is_discard:
                checked += 1
                if not ((key := first or group.key_frame()) and key.pict_type == PictureType.I):
                    raise IrregularError
            yield group, display
    except av.FFmpegError as error:
        raise IrregularError from error
    if not display:
        raise IrregularError


def _between_key_frames(container: InputContainer, stream: VideoStream, codec: Codec) -> Iterator[list[Packet]]:
    if not has_a_timed_packet_for_each_frame(stream):
        raise IrregularError
    if codec.name == "mpeg2video":
        container.flags |= cast(int, Flags.gen_pts.value)
    inspector = codec.decoder()
    inspector.skip_frame = "ALL"  # It still parses every header, and so meets most damage.
    packets: list[Packet] = []
    size = 0
    for packet in (packet for packet in container.demux(stream) if packet.size):
        if packet.is_keyframe and packets:
            yield packets
            packets, size = [], 0
        packets.append(packet)
        size += packet.size
        is_odd = packet.is_corrupt or packet.has_sidedata("new_extradata")
        if is_odd or not packets[0].is_keyframe or len(packets) > _MOST_PACKETS or size > _MOST_BYTES:
            raise IrregularError
        inspector.decode(packet)
    if packets:
        yield packets
