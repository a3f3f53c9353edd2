"""Plain files, ZIPs and discs as recorders and archives write them, made without the product's own code."""

import io
import struct
from fractions import Fraction
from zipfile import ZIP_DEFLATED, ZipFile

import av
import numpy as np
from PIL import Image
from pydicom.fileset import FileSet

PINK = (200, 90, 80)
HEIC = struct.pack(">L4s4sL4s4s", 24, b"ftyp", b"heic", 0, b"mif1", b"heic") + bytes(300)
_WEIGHTS = {"601": (0.299, 0.114), "709": (0.2126, 0.0722), "2020": (0.2627, 0.0593)}
_TAGS = {"601": 6, "709": 1, "2020": 9}


def flat(colour=PINK, columns=96, rows=64):
    return np.full((rows, columns, 3), colour, np.uint8)


def corners(columns=96, rows=64):
    """Each quarter has its own colour, so that every turn and mirror shows."""
    picture = flat((200, 40, 40), columns, rows)
    picture[: rows // 2, columns // 2 :], picture[rows // 2 :, : columns // 2] = (40, 200, 40), (40, 40, 200)
    picture[rows // 2 :, columns // 2 :] = 220
    return picture


def picture(*pages, kind="PNG", orientation=None, **options):
    first, *others = (page if isinstance(page, Image.Image) else Image.fromarray(page) for page in pages)
    if orientation:
        options["exif"] = Image.Exif()
        options["exif"][0x0112] = orientation
    first.save(file := io.BytesIO(), kind, **options, **({"save_all": True, "append_images": others} if others else {}))
    return file.getvalue()


def video(frames, container="mp4", codec="libx264", times=None, prepare=None, muxer=None, streams=1, **options):
    """25 frames a second. `times` counts in frames, and `prepare` sets up the stream."""
    with av.open(file := io.BytesIO(), "w", format=container, options=muxer) as output:
        quality = {"libx264": {"crf": "12", "preset": "veryfast"}, "libvpx": {}}.get(codec, {"qmin": "2", "qmax": "4"})
        encoders = [output.add_stream(codec, 25, quality | options) for _ in range(streams)]
        frames = [av.VideoFrame.from_ndarray(one) if isinstance(one, np.ndarray) else one for one in frames]
        for encoder in encoders:
            encoder.width, encoder.height = frames[0].width, frames[0].height
            encoder.pix_fmt = {"mjpeg": "yuvj420p", "png": "rgb24"}.get(codec, "yuv420p")
            if prepare:
                prepare(encoder)
        for encoder in encoders:
            for number, frame in enumerate(frames):
                frame.pts, frame.time_base = times[number] if times else number, Fraction(1, 25)
                output.mux(encoder.encode(frame))
            output.mux(encoder.encode(None))
    return file.getvalue()


def pink_video(size, matrix, *, is_full=False, is_tagged=True, **options):
    """The samples are worked out here, from the standards' weights."""
    (red, green, blue), (k_red, k_blue) = np.array(PINK) / 255, _WEIGHTS[matrix]
    luma = k_red * red + (1 - k_red - k_blue) * green + k_blue * blue
    chroma = np.array([(blue - luma) / (2 - 2 * k_blue), (red - luma) / (2 - 2 * k_red)])
    samples = [255 * luma, *(128 + 255 * chroma)] if is_full else [16 + 219 * luma, *(128 + 224 * chroma)]
    frames = [av.VideoFrame(*size, "yuv420p") for _ in range(3)]
    for frame in frames:
        for plane, sample in zip(frame.planes, samples, strict=True):
            plane.update(bytes([round(sample)]) * plane.buffer_size)

    def tag(stream):
        stream.colorspace, stream.color_range = _TAGS[matrix], 1 + is_full

    return video(frames, prepare=tag if is_tagged else None, **options)


def with_colr_box(mp4, matrix, *, is_full):
    """The index must come last, so that no offset moves."""
    box = struct.pack(">L4s4sHHHB", 19, b"colr", b"nclx", 1, 1, _TAGS[matrix], 128 * is_full)
    data, position = bytearray(mp4), mp4.rindex(b"moov") - 4
    for name in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"):
        position = data.index(name, position)
        length = int.from_bytes(data[position - 4 : position])
        data[position - 4 : position] = (length + len(box)).to_bytes(4)
    return bytes(data[: position - 4 + length] + box + data[position - 4 + length :])


def zipped(members, method=ZIP_DEFLATED):
    with ZipFile(file := io.BytesIO(), "w", method) as archive:
        for name, content in members.items() if isinstance(members, dict) else members:
            archive.writestr(name, content)
    return file.getvalue()


def write(folder, contents):
    for name, content in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def disc(folder, *datasets):
    """Returns its files by name."""
    files = FileSet()
    for number, dataset in enumerate(datasets, start=1):
        dataset.StudyID, dataset.SeriesNumber, dataset.InstanceNumber = "1", 1, number
        files.add(dataset)
    files.write(folder)
    return {str(path.relative_to(folder)): path.read_bytes() for path in sorted(folder.rglob("*")) if path.is_file()}
