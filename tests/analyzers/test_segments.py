import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import Dataset

from analyzers.annotations import Annotations, parse_bounds, read_segments
from analyzers.derivation import derive
from analyzers.errors import ManifestError
from analyzers.findings import Site
from analyzers.frames.evidence import Capture
from analyzers.frames.samples import Recording, Sample, Study
from analyzers.mayo.analysis import mayo_findings
from analyzers.mayo.models import Graded
from analyzers.progress import no_progress
from analyzers.segment_names import Vocabulary
from tests.support import objects
from tests.support.findings import captioned, held, named, subscore

VOCABULARY = Vocabulary({Site.RECTUM: ["Retto"]})


@pytest.mark.parametrize(
    ("line", "site"),
    [
        ("SIGMOID COLON", Site.SIGMOID),
        ("Sigma 25 cm", Site.SIGMOID),
        ("Segment: Zökum", Site.CECUM),
        ("Côlon ascendant", Site.ASCENDING),
        ("Ángulo esplénico", Site.SPLENIC_FLEXURE),
        ("Colon transversum", Site.TRANSVERSE),
        ("retto", Site.RECTUM),
        ("Recto, Maria", None),
        ("Sigmoidoscopy", None),
        ("Anus, rectum and sigmoid colon", None),
        ("Colon", None),
        ("", None),
    ],
)
def test_a_line_is_a_segment_only_if_it_is_nothing_else(line, site):
    assert VOCABULARY.site_in([line]) == site


def test_two_segments_at_once_are_none():
    assert VOCABULARY.site_in(["Rectum", "Cecum"]) is None


def test_a_list_of_times_as_a_spreadsheet_saves_it(tmp_path):
    (tmp_path / "times.csv").write_bytes(
        "\ufeffRetraction\r\nStart;Segment\r\n1:02:03;Rektum\r\n;\r\n12,5;Zökum\r\n".encode()
    )
    assert read_segments(tmp_path / "times.csv", VOCABULARY) == [(12.5, Site.CECUM), (3723, Site.RECTUM)]


@pytest.mark.parametrize("row", ["soon,rectum", "1:75,rectum", "5,liver", "0,rectum"])
def test_a_bad_row_of_times_is_named(tmp_path, row):
    (tmp_path / "times.csv").write_text(f"start,segment\n0,cecum\n{row}\n")
    with pytest.raises(ManifestError, match="line 3"):
        read_segments(tmp_path / "times.csv", VOCABULARY)


@pytest.mark.parametrize("text", ["9-3", "100-0:25:00", "all"])
def test_unclear_bounds_are_refused(text):
    with pytest.raises(ManifestError):
        parse_bounds(text)


def test_burned_in_names_give_segments_and_no_other_text_is_kept(analyze, severe, healthy, caplog):
    parts = [(healthy, "Caecum"), (severe, "Sigma"), (healthy // 40, "Rektum"), (healthy, "")]
    frames = [frame for picture, name in parts for frame in held(captioned(picture, "ZWETSCHKE OTTILIE", name), 10)]
    findings = analyze(objects.film(frames))
    assert {finding.site: finding.value for finding in named(findings, "subscore")} == {
        Site.OVERALL: 3,
        Site.CECUM: 0,
        Site.SIGMOID: 3,
        Site.RECTUM: None,
        Site.UNKNOWN: 0,
    }
    assert subscore(findings, Site.SIGMOID).site_origin == ["burned-in text"]
    assert subscore(findings, Site.RECTUM).reason == "no readable frame"
    assert "zwetschke" not in (findings.model_dump_json() + caplog.text).lower()


def test_the_header_names_a_stills_segment_and_the_ileum_is_not_graded(analyze, severe, healthy):
    region = Dataset()
    region.CodeValue, region.CodingSchemeDesignator, region.CodeMeaning = "T-59600", "SRT", "Rectum"
    findings = analyze(
        objects.still(healthy, AnatomicRegionSequence=[region]), objects.still(severe, ImageComments="ileum")
    )
    assert [(f.site, f.value, f.site_origin) for f in named(findings, "subscore")] == [
        (Site.OVERALL, 0, []),
        (Site.RECTUM, 0, ["header"]),
    ]


def test_a_persons_times_outrank_the_screen(analyze, severe, healthy):
    frames = held(captioned(healthy, "Cecum"), 10) + held(captioned(severe, "Cecum"), 10)
    findings = analyze(objects.film(frames), annotations=Annotations(segments=[(0, Site.SIGMOID), (10, Site.RECTUM)]))
    assert [(f.site, f.value, f.site_origin) for f in named(findings, "subscore")[1:]] == [
        (Site.SIGMOID, 0, ["person"]),
        (Site.RECTUM, 3, ["person"]),
    ]


JPEG = objects.jpeg(objects.drawn_colon()[::16, ::16])
at_least = st.lists(st.sampled_from([0.02, 0.45, 0.55, 0.7, 0.98]), min_size=3, max_size=3).map(
    lambda p: tuple(sorted(p)[::-1])
)


@given(
    st.lists(
        st.tuples(at_least, st.sampled_from([Site.CECUM, Site.RECTUM, Site.UNKNOWN]), st.booleans()),
        min_size=1,
        max_size=9,
    )
)
def test_naming_segments_never_lowers_the_overall_grade(frames):
    def grades(with_sites):
        measured = []
        for index, (probabilities, site, is_video) in enumerate(frames):
            capture = Capture(
                "1.1" if is_video else f"1.2.{index}", index + 1, 5.0 * index if is_video else None, JPEG, (0, 0, 1, 1)
            )
            sample = Sample(capture, True, "white-light", {}, "colonoscopy", site if with_sites else Site.UNKNOWN)
            measured.append((sample, Graded(probabilities, lambda *_: np.zeros((2, 2), np.float32))))
        study = Study(Annotations(), no_progress, [], [Recording([], [sample for sample, _ in measured])])
        return [finding.value for finding in derive(mayo_findings(measured, study), {}) if finding.name == "subscore"]

    (plain,), (overall, *segments) = grades(False), grades(True)
    known = [grade for grade in [plain, *segments] if grade is not None]
    assert overall is None or overall >= max(known, default=0)
    assert overall is not None or plain is None
