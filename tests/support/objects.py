"""DICOM objects as equipment makes them, written without the product's own wrapper."""

import io
import struct
from fractions import Fraction
from functools import cache

import av
import numpy as np
from PIL import Image
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate

from analyzers.media.header import read_header
from analyzers.media.sources import Source
from dicom_node.demo import render

PATIENT = {"PatientID": "PID-4711", "PatientName": "Zwetschke^Ottilie", "AccessionNumber": "ACC-0815"}


@cache
def _wall():
    return render.colon_wall(np.random.default_rng(7))


@cache
def drawn_colon(share=0.9):
    """Healthy near 0 and inflamed near 1."""
    return render.view_down(*_wall(), share)


def load(path, size=None):
    picture = Image.open(path).convert("RGB")
    return np.asarray(picture.resize(size, Image.Resampling.LANCZOS) if size else picture)


def header(sop_class, syntax, rows, columns, **attributes):
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    defaults = PATIENT | {
        "SOPClassUID": sop_class,
        "SOPInstanceUID": uid.generate_uid(),
        "StudyInstanceUID": "1.2.3",
        "SeriesInstanceUID": "1.2.3.1",
        "PatientBirthDate": "19610203",
        "PatientSex": "F",
        "StudyDate": "20260105",
        "StudyTime": "091500",
        "Modality": "ES",
        "Rows": rows,
        "Columns": columns,
        "SamplesPerPixel": 3,
        "PhotometricInterpretation": "RGB",
        "PlanarConfiguration": 0,
        "BitsAllocated": 8,
        "BitsStored": 8,
        "HighBit": 7,
        "PixelRepresentation": 0,
    }
    for keyword, value in (defaults | attributes).items():
        if value is not None:
            setattr(dataset, keyword, value)
    return dataset


def still(picture=None, **attributes):
    picture = drawn_colon() if picture is None else picture
    dataset = header(uid.VLEndoscopicImageStorage, uid.ExplicitVRLittleEndian, *picture.shape[:2], **attributes)
    dataset.add_new("PixelData", "OB", picture.tobytes())
    return dataset


def large_still(**attributes):
    return still(np.zeros((1200, 1200, 3), np.uint8), **attributes)


def jpeg(picture, **options):
    file = io.BytesIO()
    Image.fromarray(picture).save(file, "JPEG", quality=95, **options)
    return file.getvalue()


def jpeg_frames(pictures, fragments_per_frame=1, has_bot=True, **attributes):
    attributes = {"NumberOfFrames": len(pictures), "PhotometricInterpretation": "YBR_FULL_422"} | attributes
    sop_class = uid.MultiFrameTrueColorSecondaryCaptureImageStorage
    dataset = header(sop_class, uid.JPEGBaseline8Bit, *pictures[0].shape[:2], **attributes)
    dataset.PixelData = encapsulate([jpeg(picture) for picture in pictures], fragments_per_frame, has_bot)
    return dataset


def encode(pictures, rate=5, codec="libx264", container="mp4", pix_fmt="yuv420p", audio=False, times=None, **options):
    file = io.BytesIO()
    quality = {
        "libx264": {"crf": "16", "preset": "veryfast"},
        "libx265": {"crf": "16", "preset": "ultrafast", "x265-params": "log-level=none"},
    }.get(codec, {"qmin": "2", "qmax": "2"})
    with av.open(file, "w", format=container) as output:
        stream = output.add_stream(codec, rate, quality | options)
        stream.height, stream.width, stream.pix_fmt = *pictures[0].shape[:2], pix_fmt
        sound = output.add_stream("aac", 48000, layout="mono") if audio else None
        for number, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture))
            frame.pts, frame.time_base = round(times[number] * rate) if times else number, Fraction(1, rate)
            output.mux(stream.encode(frame))
            if sound:
                silence = av.AudioFrame.from_ndarray(np.zeros((1, 48000 // rate), np.float32), "fltp", "mono")
                silence.sample_rate, silence.pts = 48000, number * 48000 // rate
                output.mux(sound.encode(silence))
        for encoder in filter(None, (stream, sound)):
            output.mux(encoder.encode(None))
    return file.getvalue()


def video(stream, frames, rows, columns, syntax=uid.MPEG4HP41, fragments=1, **attributes):
    timing = {"NumberOfFrames": frames, "FrameTime": 40, "PhotometricInterpretation": "YBR_PARTIAL_420"}
    dataset = header(uid.VideoEndoscopicImageStorage, syntax, rows, columns, **timing | attributes)
    dataset.PixelData = encapsulate([stream], fragments, has_bot=False)
    return dataset


def film(pictures, rate=5, **attributes):
    return video(encode(pictures, rate), len(pictures), *pictures[0].shape[:2], **attributes)


def save(dataset, folder):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{uid.generate_uid()}.dcm"
    dataset.save_as(path, enforce_file_format=True)
    return path


def source(dataset, folder):
    path = save(dataset, folder)
    return Source(path, read_header(path))


def write_large_video(path, gibibytes):
    """A sparse file: a playable video and then an MP4 `free` box, a gibibyte to a fragment. Returns its pixel bytes."""
    stream = encode([drawn_colon()] * 5)
    stream += struct.pack(">L4sQ", 1, b"free", gibibytes * 2**30 + 16 + len(stream) % 2) + b"\0" * (len(stream) % 2)
    dataset = video(b"00", 5, 480, 480, uid.MPEG4HP41F)
    del dataset.PixelData
    with path.open("wb") as file:
        dataset.save_as(file, enforce_file_format=True)
        start = file.tell()
        file.write(struct.pack("<HH2sHL", 0x7FE0, 0x10, b"OB", 0, 2**32 - 1) + encapsulate([stream], has_bot=False))
        for _ in range(gibibytes):
            file.write(struct.pack("<HHL", 0xFFFE, 0xE000, 2**30))
            file.seek(2**30, io.SEEK_CUR)
        file.write(struct.pack("<HHL", 0xFFFE, 0xE0DD, 0))
    return path.stat().st_size - start
