"""What a clinician signs reaches the PACS and the EHR whole, without contradiction, and stays signed."""

import re
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest
from sqlalchemy import delete

from dicom_node.store.tables import Login
from tests.support import objects
from tests.support.console import OVERALL, PASSWORD, as_fields, logged_in
from tests.support.ehr import filed, filed_values
from tests.support.findings import SIZE, capsule_frames, held
from tests.support.node import ScriptedEhr, wait_for
from tests.support.reports import numbers, text_of, text_on_page
from tests.support.requirements import real

_numbers = count(1)
SEGMENTS = {"start-1": "0", "segment-1": "cecum", "start-2": "0:10", "segment-2": "sigmoid colon"}


class Case:
    """One study on the shared node, and a clinician of its own."""

    def __init__(self, node):
        self.node, self.name = node, f"doctor{next(_numbers)}"
        self.uid, self.client = f"1.9.{self.name.removeprefix('doctor')}", logged_in(node, self.name)

    def push(self, *datasets, until="delivered"):
        for dataset in datasets:
            dataset.StudyInstanceUID, dataset.PatientID = self.uid, self.name
        self.node.push(*datasets)
        self.node.reaches(until, self.uid)
        self.number = int(self.node.folder_of(self.uid).parent.name)
        self.path = f"/studies/{self.number}"
        return self

    def page(self):
        return self.client.get(self.path)

    def ids(self, prefix):
        return [name.removeprefix("finding-") for name in self.page().fields() if name.startswith(f"finding-{prefix}")]

    def sign(self, decisions=None, until="delivered", **fields):
        page = self.client.sign(self.number, decisions, **fields)
        assert page.status == 200, page.text
        self.node.reaches(until, self.uid)
        return page

    def recompute(self, fields, until="delivered"):
        assert self.client.post(f"{self.path}/recompute", self.page().fields() | fields).status == 200
        self.node.reaches(until, self.uid)

    @property
    def messages(self):
        return self.node.messages_of(self.uid)

    def documents(self):
        """The text of the newest SR and PDF, and all that an EHR that updates by observation now holds."""
        pages = (one for one in self.node.pacs.companions if one.StudyInstanceUID == self.uid)
        pdf = [one for one in pages if "EncapsulatedDocument" in one][-1]
        return text_of(self.node.reports_of(self.uid)[-1]), text_on_page(pdf), " ".join(filed(self.messages).values())

    def says(self, words):
        (answer,) = {words in text for text in self.documents()}
        return answer


@pytest.fixture
def case(shared_node):
    yield Case(shared_node)
    shared_node.ehr.code_for = lambda message: b"AA"


def colitis(grade="3"):
    return objects.load(real("colitis", 1, mayo=grade)[0], SIZE)


def healthy():
    return objects.load(real("findings", 1, finding="bbps-2-3")[0], SIZE)


def polyps(how_many):
    return [objects.load(path) for path in real("histology", how_many, histology="neoplastic")]


def test_a_suggestion_goes_with_the_polyp_that_it_rests_on(case):
    (polyp,) = case.push(objects.still(*polyps(1))).ids("histology")
    case.sign()
    assert case.says("K63.5")
    case.sign({polyp: "reject"})
    assert not case.says("K63.5")
    assert filed_values(case.messages, "HISTOLOGY") == []


def test_a_suggestion_goes_with_the_grade_and_the_history_says_what_an_amendment_replaced(case):
    case.push(objects.still(colitis())).sign({OVERALL: "to-2"})
    assert case.says("K51")
    page = case.sign({OVERALL: "to-0"})
    assert not case.says("K51")
    assert filed_values(case.messages, "MAYO") == ["MAYO0", "0"]
    history = re.search(r"<td>sign</td><td>(.*?)</td>", page.text)[1].replace("&#34;", '"')
    assert f"amends version 2, which {case.name.title()}, Test signed" in history
    assert '"Mayo 2, moderate" became "Mayo 0, normal or inactive"' in history


def test_a_borderline_capsule_that_is_settled_as_adequate_loses_its_grade_c(case):
    case.push(objects.film(capsule_frames(clean=13, dirty=7) * 3))
    assert case.says("Grade C")
    case.sign({"cleansing.adequate.whole-recording": "to-True"})
    assert (case.says("Grade C"), case.says("nadequate")) == (False, False)
    assert filed_values(case.messages, "PREPARATION") == ["ADEQUATE"]


def test_a_capsules_grade_and_verdict_follow_its_thirds(case):
    case.push(objects.film(capsule_frames(clean=60)))
    case.sign(dict.fromkeys(case.ids("cleansing.third_grade"), "to-4"))
    assert (case.says("Grade A"), case.says("Grade C"), case.says("Adequate")) == (False, True, False)
    assert filed_values(case.messages, "PREPARATION") == ["INADEQUATE"]


def test_the_overall_grade_follows_a_corrected_segment(case):
    pictures = {"cecum": colitis("1"), "sigmoid": colitis("2"), "rectum": colitis("3")}
    case.push(*(objects.still(picture, ImageComments=site) for site, picture in pictures.items()))
    _, cecum, sigmoid, rectum = case.ids("mayo")
    options = case.page().text
    wanted = {key: choice for key, choice in {cecum: "to-1", sigmoid: "to-2"}.items() if offers(options, key, choice)}
    assert filed_values(case.messages, "MAYO") == ["MAYO3", "3"]
    case.sign(wanted | {rectum: "to-1"})
    assert numbers(case.node.reports_of(case.uid)[-1], "MAYO") == [2, 1, 2, 1]
    assert filed_values(case.messages, "MAYO") == ["MAYO2", "2"]
    assert "Mayo 2, moderate: worst in the sigmoid colon" in case.documents()[1]


def offers(page, key, choice):
    return f'value="{choice}"' in re.search(rf'<select name="finding-{key}".*?</select>', page, re.S)[0]


def test_decisions_and_the_comment_survive_a_renamed_segment_and_the_waiting_signature_is_delivered(case):
    video = objects.film(held(healthy(), 10) + held(colitis(), 10))
    case.push(video, objects.still(*polyps(1))).recompute(SEGMENTS)
    rejections = dict.fromkeys(case.ids("histology"), "reject")
    assert rejections
    case.node.ehr.code_for = lambda message: b"AR"
    case.sign(rejections | {"mayo.subscore.sigmoid-colon": "to-2"}, "delivering", comment="A fold, not a polyp")
    case.recompute(SEGMENTS | {"segment-2": "rectum"}, "delivering")
    case.node.ehr.code_for = lambda message: b"AA"
    case.node.reaches("outdated", case.uid)
    assert case.messages[-1]["OBR.F25"] == "F"
    assert "Look a" not in case.page().text
    case.sign()
    assert case.says("A fold, not a polyp")
    assert [filed_values(case.messages, code) for code in ("HISTOLOGY", "MAYO", "MAYO.RECTUM", "MAYO.SIGMOID")] == [
        [],
        ["MAYO2", "2"],
        ["MAYO2", "2"],
        [],
    ]


def test_unsigned_choices_survive_a_recompute_and_a_late_object_and_only_a_changed_finding_asks(case):
    (polyp,) = case.push(objects.still(*polyps(1))).ids("histology")
    chosen = as_fields({polyp: "reject", OVERALL: "unassessable"}) | {"comment": "Not yet signed"}
    case.recompute(chosen)
    form = case.page().fields()
    assert form | chosen == form
    case.push(objects.still(colitis()))
    refused = case.client.post(f"{case.path}/sign", form | {"comment": "Typed meanwhile"})
    asked = [OVERALL, *case.ids("bowel_prep")]  # The late picture changes all of these.
    assert (refused.status, refused.text.count("Look again")) == (409, len(asked))
    assert [refused.fields()[name] for name in chosen] == ["reject", "", "Typed meanwhile"]
    assert "needs a decision" in case.client.sign(case.number).text
    case.sign(dict.fromkeys(asked, "accept"))
    assert (case.says("Typed meanwhile"), filed_values(case.messages, "MAYO")[0]) == (True, "MAYO3")


def test_choices_survive_an_expired_login_and_are_not_signed_unasked(case):
    chosen = as_fields({OVERALL: "to-1"}) | {"comment": "Before lunch & <after>"}
    form = case.push(objects.still(colitis())).page().fields() | chosen
    with case.node.store.writing() as session:
        session.execute(delete(Login))
    login = case.client.post(f"{case.path}/sign", form)
    for password, status in (("mistyped", 401), (PASSWORD, 200)):
        login = case.client.post(f"/login?next={case.path}", login.fields() | {"name": case.name, "password": password})
        assert login.status == status
    assert (login.url, login.fields() | chosen == login.fields(), len(case.messages)) == (case.path, True, 1)


def test_a_double_click_signs_once_and_says_so(case):
    form = case.push(objects.still(colitis())).page().fields()
    with ThreadPoolExecutor(2) as pool:
        pages = list(pool.map(case.client.post, [f"{case.path}/sign"] * 2, [form] * 2))
    assert sorted((page.status, "signed once" in page.text) for page in pages) == [(200, False), (200, True)]
    case.node.reaches("delivered", case.uid)
    assert [message["OBR.F25"] for message in case.messages] == ["R", "F"]


def test_an_ehr_that_updates_by_observation_loses_a_rejected_polyp_and_a_retracted_result(case):
    first, _ = case.push(*map(objects.still, polyps(2))).ids("histology")
    before = [key for key in filed(case.messages) if key[0] == "HISTOLOGY"]
    case.sign({first: "reject"})
    assert [key for key in filed(case.messages) if key[0] == "HISTOLOGY"] == before[1:]
    case.node.succeeds("retract", case.uid, "--reason", "wrong patient")
    case.node.reaches("retracted", case.uid)
    assert set(filed(case.messages)) == {("113014", ""), ("18748-4", "1"), ("18748-4", "2")}
    statuses = [{str(segment[11]) for segment in message.segments("OBX")} for message in case.messages]
    assert statuses == [{"O", "R"}, {"O", "D", "F"}, {"O", "W", "C"}]


def test_an_ehr_that_was_down_is_not_told_to_delete_what_it_never_got(case):
    case.node.ehr.close()
    (polyp,) = case.push(objects.still(*polyps(1)), until="delivering").ids("histology")
    case.node.reaches("delivering", case.uid, "cannot reach")
    case.sign({polyp: "reject"}, "delivering")
    case.node.ehr = ScriptedEhr(case.node.ehr.port)
    case.node.reaches("delivered", case.uid)
    assert [{str(segment[11]) for segment in message.segments("OBX")} for message in case.messages] == [{"O", "F"}]


def test_a_parked_signature_never_follows_its_amendment_and_a_retraction_stops_a_waiting_one(case):
    case.push(objects.still(colitis()))
    case.node.ehr.code_for = lambda message: b"AE"
    case.sign({OVERALL: "to-2"}, "parked")
    case.node.ehr.code_for = lambda message: b"AA"
    case.sign({OVERALL: "to-1"})
    assert "nothing to retry" in case.node.refuses("retry", case.uid)
    case.node.ehr.code_for = lambda message: b"AA" if b"RETRACTED" in message else b"AR"
    case.sign({OVERALL: "to-0"}, "delivering")
    wait_for(lambda: "MAYO0" in str(case.messages[-1]))
    case.node.succeeds("retract", case.uid, "--reason", "wrong patient")
    case.node.reaches("retracted", case.uid)
    assert "RETRACTED" in str(case.messages[-1])
