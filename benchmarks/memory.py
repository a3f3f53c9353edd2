"""The long video repeats the HD one. That tells nothing of accuracy, and is fair to memory and time."""

from pathlib import Path
from tempfile import TemporaryDirectory

import av

from benchmarks.footage import HD, WORK
from benchmarks.measure import analyze, tell


def repeated(minutes, path):
    with av.open(path, "w") as output:
        for turn in range(-(-60 * minutes // HD.seconds)):
            with av.open(HD.path) as source:
                video = source.streams.video[0]
                stream = output.streams.video[0] if turn else output.add_stream_from_template(video)
                shift = round(turn * HD.seconds / video.time_base)
                for packet in (packet for packet in source.demux(video) if packet.size):
                    packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                    if packet.is_keyframe and packet.pts * video.time_base >= 60 * minutes:
                        break
                    packet.stream = stream
                    output.mux(packet)
    return path


def run():
    with TemporaryDirectory(dir=WORK) as folder:
        short, long = (analyze(repeated(minutes, Path(folder, f"{minutes}.mp4"))) for minutes in (6, 60))
    tell("Peak memory at 6 and 60 minutes", f"{short.megabytes:.0f} and {long.megabytes:.0f} MB", long.megabytes < 1500)
    tell("Time at 6 and 60 minutes", f"{short.seconds:.0f} and {long.seconds:.0f} s", long.seconds < 11 * short.seconds)
