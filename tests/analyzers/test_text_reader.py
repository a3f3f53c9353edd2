import cv2
import numpy as np
import pytest

from analyzers.media import text_reader
from analyzers.media.mucosa import extract_mucosa
from analyzers.media.text_reader import TextReader
from analyzers.segment_names import Vocabulary
from tests.support import objects

PANEL, ACROSS_THE_EDGE, OVER_THE_VIEW = (10, 300), (150, 300), (380, 300)


def frame(second, caption="", place=PANEL):
    """A moving view under a fixed name, beside a panel with a clock."""
    view = cv2.GaussianBlur(np.roll(objects.drawn_colon()[90:390, 90:390], 37 * second, axis=1), (0, 0), 2)
    picture = np.hstack([np.zeros((480, 240, 3), np.uint8), cv2.resize(view, (480, 480))])
    for text, at in ((f"10:15:{5 * second:02}", (10, 60)), ("DOE JANE", (420, 80)), (caption, place)):
        cv2.putText(picture, text, at, 0, 0.8, (255, 255, 255), 2, cv2.LINE_AA)
    return picture


def sites_in(frames):
    reader = TextReader(lambda line: Vocabulary({}).site_in([line]))
    for picture in frames:
        mucosa = extract_mucosa(picture)
        meanings = reader.follow(picture, mucosa.in_frame(), [mucosa.in_frame(line) for line in mucosa.lines])
        yield {site.name for site in meanings if site}


@pytest.mark.parametrize("place", [PANEL, ACROSS_THE_EDGE, OVER_THE_VIEW])
def test_a_caption_counts_from_the_frame_where_it_appears_changes_or_goes(place):
    captions = ["", "Cecum", "Cecum", "Sigmoid colon", "Rectum", "", "Polyp removed", "Cecum"]
    found = list(sites_in(frame(second, caption, place) for second, caption in enumerate(captions)))
    assert found == [set(), {"CECUM"}, {"CECUM"}, {"SIGMOID"}, {"RECTUM"}, set(), set(), {"CECUM"}]


def test_a_clock_and_fixed_words_over_the_view_are_not_read_again_and_again(monkeypatch):
    recognize, lines = text_reader.recognize, []
    monkeypatch.setattr(text_reader, "recognize", lambda line: lines.append(line) or recognize(line))
    assert list(sites_in(frame(second, "Rectum") for second in range(10))) == [{"RECTUM"}] * 10
    assert 3 <= len(lines) <= 5
