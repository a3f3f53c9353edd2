"""Every file under a path is read, or is named."""

import gc
import os
import struct
from zipfile import ZIP_BZIP2, ZIP_STORED

import numpy as np
import pytest

from analyzers.errors import MediaError
from analyzers.media import archives
from analyzers.media.kinds import is_one_picture
from analyzers.media.sources import files_under, sources_at
from dicom_node.files.inputs import gather
from dicom_node.files.wrap import PlainStudy
from tests.support import files, objects
from tests.support.files import HEIC, flat, picture, write, zipped

PHOTO = picture(flat(files.PINK, 320, 256), kind="JPEG")
CLIP = files.video([flat()] * 3)
LEVELS = [40, 120, 200]


def gathered(*paths):
    return gather(paths, PlainStudy())


def sizes(inputs):
    return sorted(map(len, inputs.studies.values()))


def named(reasons, folder):
    return {str(path.relative_to(folder)): reason for path, reason in reasons.items()}


def still(study="1.2.3", **more):
    return objects.still(flat(), StudyInstanceUID=study, SeriesInstanceUID=f"{study}.1", **more)


def dicom(tmp_path_factory, study="1.2.3"):
    return objects.save(still(study), tmp_path_factory.mktemp("object")).read_bytes()


def test_content_decides_what_a_file_is(tmp_path):
    contents = {
        "a": (PHOTO, "picture"),
        "b.mp4": (PHOTO + picture(flat(), kind="JPEG"), "picture"),
        "c.jpg": (CLIP, "video"),
        "d.txt": (files.video([flat()] * 3, "asf", "wmv2"), "video"),
        "e.png": (files.video([flat()] * 3, "h264"), "video"),
        "f.dat": (files.video([flat(files.PINK, 720, 576)] * 2, "dv", "dvvideo"), "video"),
        "g.dcm": (files.video([flat(files.PINK, 176, 144)] * 3, "3gp", "h263"), "video"),
        "h.gif": (picture(*(flat(level) for level in range(60)), kind="GIF", duration=40), "video"),
    }
    write(tmp_path, {name: content for name, (content, _) in contents.items()})
    inputs = gathered(tmp_path)
    assert not inputs.unreadable and not inputs.companions
    for sources in (*inputs.studies.values(), sources_at(tmp_path)):
        assert [source.kind for source in sources] == [kind for _, kind in contents.values()]
        assert all(list(source.frames())[-1].pixels().any() for source in sources)
    assert [path.name for path in files_under(tmp_path)] == list(contents)


@pytest.mark.parametrize("kind", ["TIFF", "GIF", "PNG", "WEBP", "MPO"])
def test_every_page_is_a_still(tmp_path, kind):
    write(tmp_path, {"pages.jpg": picture(*map(flat, LEVELS), kind=kind)})
    for sources in (*gathered(tmp_path).studies.values(), sources_at(tmp_path)):
        shown = [frame.pixels().mean() for source in sources for frame in source.frames()]
        assert shown == pytest.approx(LEVELS, abs=2)
        assert len({source.uid for source in sources}) == 3
    assert not is_one_picture(tmp_path / "pages.jpg")


def test_pages_keep_their_own_sizes(tmp_path):
    (sources,) = gathered(write(tmp_path, {"a": picture(flat(), flat(9, 50, 70), kind="TIFF")})).studies.values()
    assert [(source.header.Columns, source.header.Rows) for source in sources] == [(96, 64), (50, 70)]


@pytest.mark.parametrize("kind", ["TIFF", "GIF", "PNG", "WEBP", "MPO"])
@pytest.mark.parametrize("share", [0.4, 0.67, 0.9])
def test_a_file_that_has_lost_pages_is_named(tmp_path, kind, share):
    whole = picture(*np.random.default_rng(0).integers(0, 255, (3, 64, 96, 3), np.uint8), kind=kind)
    write(tmp_path, {"cut.tif": whole[: int(len(whole) * share)]})
    with pytest.raises(MediaError):
        [frame.pixels() for source in sources_at(tmp_path) for frame in source.frames()]


def test_the_uids_of_plain_files_are_those_of_earlier_releases(tmp_path):
    write(
        tmp_path, {"a10.bmp": picture(flat(), kind="BMP"), "a2.mp4": b"damaged", "notes.txt": b"text", "b.heic": HEIC}
    )
    ((study_uid, sources),) = gathered(tmp_path).studies.items()
    assert [study_uid[-12:], *(source.uid[-12:] for source in sources)] == [
        "391701033932",
        "287699564469",
        "242375831923",
    ]


SUSPECTS = {
    "phone.heic": HEIC,
    "report.pdf": b"%PDF-1.4\n",
    "report.docx": zipped({"[Content_Types].xml": b"", "word/media/image1.jpeg": PHOTO}),
    "IM0002": bytes(999),
    "IM0003": b"",
    "lost.dcm": b"<html>404</html>",
    "capsule.gvf": np.random.default_rng(0).bytes(9999),
    "playlist.wmv": b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nnowhere.ts\n",
    "cut.zip": zipped({"a.jpg": PHOTO})[:-40],
}
COMPANIONS = {
    "notes.txt": "Größe\n".encode("latin-1"),
    "README": b"BMI 25\n",
    "empty.log": b"",
    "wide": "text".encode("utf-16"),
    "list": b"ffconcat version 1.0\nfile a.mp4\n",
    "viewer.exe": b"MZ" + bytes(99),
    "viewer.jar": zipped({"META-INF/MANIFEST.MF": b"", "logo.jpg": PHOTO}),
    "Thumbs.db": b"\xd0\xcf\x11\xe0" + bytes(99),
    "dictation.wav": b"RIFF\0\0\0\0WAVE",
    "._a.jpg": bytes(9),
}


@pytest.mark.parametrize("is_plain", [True, False])
def test_a_file_that_may_hold_pictures_marks_the_study_and_a_companion_is_only_named(tmp_path, is_plain, caplog):
    write(tmp_path, {"a.jpg": PHOTO}) if is_plain else objects.save(still(), tmp_path)
    inputs = gathered(write(tmp_path, COMPANIONS))
    assert (sizes(inputs), inputs.unreadable, inputs.strays) == ([1], {}, {})
    assert set(named(inputs.companions, tmp_path)) == set(COMPANIONS)
    inputs = gathered(write(tmp_path, SUSPECTS))
    assert set(named(inputs.unreadable, tmp_path)) == set(SUSPECTS)
    assert [len(inputs.strays[study]) for study in inputs.studies] == [len(SUSPECTS)]
    assert len(sources_at(tmp_path)) == 1
    assert all(name in caplog.text for name in SUSPECTS | COMPANIONS)


def test_an_unread_file_marks_only_the_studies_that_it_may_belong_to(tmp_path, tmp_path_factory):
    first, second, third = (dicom(tmp_path_factory, f"1.2.{number}") for number in (3, 4, 5))
    unidentified = third.replace(b"\x08\0\x18\0UI", b"\x08\0\x19\0UI")
    write(tmp_path, {"a/1": first, "a/more/x": HEIC, "b/1": second, "c/1/1": third, "c/2/1": unidentified, "d/x": HEIC})
    inputs = gathered(tmp_path)
    assert (len(inputs.unreadable), {study: len(why) for study, why in inputs.strays.items()}) == (
        3,
        {"1.2.3": 1, "1.2.5": 1},
    )


def test_links_are_followed_without_a_loop_and_pipes_are_not_opened(tmp_path):
    write(tmp_path, {"elsewhere/a.jpg": PHOTO, "in/b.jpg": PHOTO + b"\0"})
    for name, target in (("linked", "../elsewhere"), ("loop", ".."), ("gone.jpg", "nowhere")):
        (tmp_path / "in" / name).symlink_to(target)
    os.mkfifo(tmp_path / "in/pipe")
    inputs = gathered(tmp_path / "in")
    assert (sizes(inputs), [path.name for path in inputs.unreadable]) == ([1, 1], ["gone.jpg"])
    assert [path.name for path in inputs.companions] == ["loop", "pipe"]


def test_an_earlier_result_is_no_study(tmp_path):
    earlier = {"findings.json": b"{}", "report.pdf": b"%PDF", "timeline.zip": zipped({"1.jpg": PHOTO})}
    write(tmp_path, {"a.jpg": PHOTO, "out/1/evidence/001.jpg": PHOTO} | {f"out/1/{n}": c for n, c in earlier.items()})
    assert (sizes(inputs := gathered(tmp_path)), inputs.unreadable) == ([1], {})


@pytest.mark.parametrize("rename", [str, str.lower, lambda name: f"{name}.;1"])
@pytest.mark.parametrize("given", ["folder", "DICOMDIR", "ZIP"])
def test_a_disc_is_its_studies_and_a_missing_file_marks_its_own(tmp_path, given, rename):
    disc = files.disc(tmp_path / "made", still(), still(), still("1.2.4"))
    del disc[lost := "PT000000/ST000000/SE000000/IM000001"]
    extras = {"IHE_PDI/1.jpg": PHOTO, "cd.png": picture(flat()), "bin/a.exe": b"MZ", "bin/a.jpg": PHOTO}
    contents = {rename(name): content for name, content in disc.items()} | extras | {"README.PDF": b"%PDF"}
    write(tmp_path, {"export": zipped(contents)}) if given == "ZIP" else write(tmp_path / "export", contents)
    path = tmp_path / "export" / (rename(given) if given == "DICOMDIR" else "")
    inputs = gathered(path)
    assert {study: len(sources) for study, sources in inputs.studies.items()} == {"1.2.3": 1, "1.2.4": 1}
    assert inputs.strays == {"1.2.3": ["the DICOMDIR lists it, but it is missing"]}
    assert [name.upper() for name in named(inputs.unreadable, tmp_path / "export")] == [lost]
    assert len(inputs.companions) == (0 if given == "DICOMDIR" else 5)
    assert len(sources_at(path)) == 2


def test_photographs_and_video_on_a_disc_are_still_read(tmp_path):
    files.disc(tmp_path, still())
    assert sizes(gathered(write(tmp_path, {"photos/a.jpg": PHOTO, "photos/b.mp4": CLIP}))) == [1, 2]


def test_a_zip_gives_the_study_that_its_folder_would_and_leaves_nothing_behind(tmp_path):
    contents = {"a.jpg": PHOTO, "b.mp4": CLIP}
    write(tmp_path, {"outer": zipped({"inner.zip": zipped(contents)})} | {f"in/{n}": c for n, c in contents.items()})
    inputs, kept = gathered(tmp_path / "outer"), sources_at(tmp_path / "outer")[0]
    assert list(inputs.studies) == list(gathered(tmp_path / "in").studies)
    unpacked = [kept.path, *inputs.names]
    gc.collect()
    assert all(path.exists() for path in unpacked)
    del inputs, kept
    gc.collect()
    assert not any(path.exists() for path in unpacked)


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_no_member_leaves_its_folder_or_replaces_another(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(write(tmp_path / "temporary", {"keep": b""})))
    names = ["../a.jpg", f"{tmp_path}/b.jpg", "..\\..\\c.jpg", "d.jpg", "d.jpg", "./d.jpg"]
    write(tmp_path, {"a.zip": zipped([(name, picture(flat(level))) for level, name in enumerate(names)])})
    inputs = gathered(tmp_path / "a.zip")
    assert (sum(sizes(inputs)), inputs.unreadable) == (6, {})
    assert {path.relative_to(tmp_path).parts[1][:9] for path in tmp_path.rglob("*.jpg")} == {"endonode-"}


def with_last_member(archive, offset, value):
    """Changes a field of its record in the ZIP's directory."""
    place = archive.rindex(b"PK\1\2") + offset
    return archive[:place] + value + archive[place + len(value) :]


@pytest.mark.parametrize(
    ("offset", "value", "reason"),
    [(8, b"\1", "encrypted"), (10, bytes([ZIP_BZIP2]), "method"), (24, struct.pack("<L", 99), "damaged")],
)
def test_a_member_that_cannot_be_unpacked_marks_the_study(tmp_path, offset, value, reason):
    archive = with_last_member(zipped({"a/a.jpg": PHOTO, "b/b.jpg": PHOTO}, ZIP_STORED), offset, value)
    inputs = gathered(write(tmp_path, {"a.zip": archive}))
    assert reason in named(inputs.unreadable, tmp_path)["a.zip/b/b.jpg"]
    assert (sizes(inputs), list(inputs.strays)) == ([1], list(inputs.studies))


def test_zips_past_the_limits_are_named_and_not_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "ZIP_ALLOWANCE_BYTES", 1_000_000)
    deep = PHOTO
    for _ in range(4):
        deep = zipped({"in": deep})
    part = zipped({"zeros": bytes(600_000)})
    bombs = {"flat": zipped({"zeros": bytes(3_000_000)}), "wide": zipped({"1": part, "2": part}), "deep": deep}
    reasons = named(gathered(write(tmp_path, bombs)).unreadable, tmp_path)
    assert {name for name, why in reasons.items() if "past the limit" in why} == {"flat", "wide/2", "deep/in/in/in"}


def test_a_mask_may_have_the_stored_or_the_upright_size(tmp_path):
    write(tmp_path, {"a.jpg": picture(flat(), kind="JPEG", orientation=6)})
    for size in ((96, 64), (64, 96)):
        write(tmp_path, {"mask.png": picture(flat(255, *size))})
        assert list(gather([tmp_path], PlainStudy(), tmp_path / "mask.png").masks.values()) == [tmp_path / "mask.png"]
