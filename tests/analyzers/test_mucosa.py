import io

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from analyzers.frames.evidence import as_jpeg
from analyzers.media.frames import resize
from analyzers.media.mucosa import extract_mucosa
from analyzers.media.pictures import read_picture
from analyzers.media.redaction import redacted
from tests.support.objects import drawn_colon, load
from tests.support.requirements import real


def monitor(background=0):
    frame = np.full((540, 896, 3), background, np.uint8)
    view = drawn_colon()
    frame[30:510, 380:860] = np.where(view.any(axis=2, keepdims=True), view, background)
    return frame


@pytest.mark.parametrize("background", [0, 24])
def test_the_view_is_found_beside_a_text_panel_and_a_second_picture(background):
    frame = monitor(background)
    cv2.putText(frame, "DOE JANE 1961", (20, 60), 0, 0.9, (255, 255, 255), 2)
    frame[380:500, 60:180] = cv2.resize(drawn_colon(0.1), (120, 120))
    assert extract_mucosa(frame).box == pytest.approx((380, 30, 480, 480), abs=6)


@pytest.mark.parametrize("content", ["green", "grey", "picture"])
def test_an_inset_over_the_view_is_blacked_out(content):
    frame = drawn_colon().copy()
    fills = {
        "green": (20, 170, 140),
        "grey": (90, 90, 95),
        "picture": cv2.resize(drawn_colon(0.1)[140:340, 140:340], (170, 150)) // 2,
    }
    frame[330:, :170] = fills[content]
    visible = extract_mucosa(frame).visible
    assert not visible[320:, :150].any()
    assert visible[60:280, 60:390].mean() > 0.97


@pytest.mark.parametrize(("text", "scale", "least_kept"), [("DOE JANE 1961", 0.7, 0.8), ("DOE JANE", 1.9, 0.75)])
def test_text_over_the_view_never_reaches_the_model(text, scale, least_kept):
    frame = drawn_colon().copy()
    cv2.putText(frame, text, (60, 200), 0, scale, (0, 0, 255), 2)
    seen = extract_mucosa(frame).model_input().astype(int)
    assert not (seen[..., 2] > seen[..., 0] + 40).any()
    assert seen.any(axis=2).mean() > least_kept


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (480, 640)])
def test_a_blank_frame_of_any_shape_passes_through(shape):
    assert extract_mucosa(np.zeros((*shape, 3), np.uint8)).model_input().shape == (224, 224, 3)


def test_an_export_blacks_out_a_faint_name_where_the_studys_other_pictures_had_text():
    views = [drawn_colon().copy() for _ in range(5)]
    for view in views[1:]:
        view[180:210, 100:300] = 0
    views[0][190:200, 110:290:3] += 4
    views[1][300:330, 100:300] = 0
    first = redacted(views)[0]
    assert not first[185:205, 105:295].any()
    assert first[300:330, 100:300].all(axis=2).mean() > 0.9


def test_an_export_finds_letters_as_bright_as_the_mucosa():
    view = np.full((448, 448, 3), (200, 110, 100), np.uint8)
    cv2.putText(view, "DOE JANE 1961", (60, 200), 0, 0.5, (60, 190, 50), 1, cv2.LINE_AA)
    assert not (redacted([view])[0][..., 1] > 130).any()


def named(picture, height, colour):
    """As stored from a recording of 288 rows, and where its letters are."""
    picture, ink = Image.fromarray(resize(picture, 288, 288)), Image.new("L", (288, 288))
    ImageDraw.Draw(ink).text((45, 85), "Wu Li", 255, ImageFont.load_default(height))
    picture.paste(colour, mask=ink)
    stored = read_picture(io.BytesIO(as_jpeg(np.array(picture))))
    return resize(stored, 448, 448), resize(np.asarray(ink), 448, 448) > 50


@pytest.mark.parametrize("colour", ["lime", "silver", "darkorange"])
def test_an_export_blacks_out_a_small_name_in_a_picture_of_low_resolution(colour):
    view, letters = named(load(real("histology", 4)[2]), 7, colour)
    (exported,) = redacted([view])
    assert not exported[letters].any()
    assert exported.any(axis=2).mean() > 0.5


def test_an_export_withholds_a_picture_whose_name_it_cannot_black_out():
    assert redacted([named(drawn_colon(), 90, "white")[0]])[0] is None
