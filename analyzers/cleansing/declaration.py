"""The cleansing analyzer's findings, and how its verdicts follow from the scores."""

from collections.abc import Sequence
from statistics import fmean

from analyzers.cleansing.rules import CUT_OFF, overall_grade
from analyzers.declarations import Chart, Code, Declaration, FindingKind, private_code, range_unit, same_value
from analyzers.derivation import Draft
from analyzers.findings import Finding, Note, NoteKind, Value
from analyzers.utilities.words import counted, lower_first

CITED_FRAMES = 3
_ADEQUACY: dict[Value, Code] = {
    True: private_code("ADEQUATE", "Adequate"),
    False: private_code("INADEQUATE", "Inadequate"),
}
_GRADES: dict[Value, Code] = {
    "A": private_code("PREPA", "Grade A, adequate"),
    "B": private_code("PREPB", "Grade B, adequate"),
    "C": private_code("PREPC", "Grade C, inadequate"),
}

MEAN_SCORE = FindingKind(
    "cleansing",
    "mean_score",
    private_code("CLEANMEAN", "Mean cleansing score"),
    unit=range_unit(1, 5),
    suffix=" of 5",
    caveat="Cleansing runs from 1 (under 25% of the mucosa visible) to 5 (over 90%).",
    chart=Chart("Cleansing along the recording, as the model scored it (5 is clean)", 1, 5, is_high_worse=False),
    rejection="Leave out",
)
FRAME_SCORE = FindingKind(
    "cleansing",
    "frame_score",
    private_code("CLEANFRAME", "Cleansing score of frame"),
    identified_by="picture",
    unit=range_unit(1, 5),
    suffix=" of 5",
    choices=(1, 2, 3, 4, 5),
    agreement=same_value,
)
ADEQUATE = FindingKind(
    "cleansing",
    "adequate",
    private_code("PREPARATION", "Bowel preparation"),
    names=_ADEQUACY,
    is_abnormal=lambda adequate: not adequate,
    choices=tuple(_ADEQUACY),
    agreement=same_value,
)
BY_MEAN = FindingKind(
    "cleansing",
    "adequate_by_mean",
    private_code("PREPBYMEAN", f"Preparation by the cut-off of {CUT_OFF}"),
    names=_ADEQUACY,
    caveat=f"The cut-off of {CUT_OFF} was published for another camera, and has not been validated for this model.",
    rejection="Leave out",
)
BY_OWN_CUT_OFF = FindingKind(
    "cleansing",
    "adequate_by_own_cut_off",
    private_code("PREPBYMODEL", "Preparation by the model's own cut-off"),
    names=_ADEQUACY,
    rejection="Leave out",
)
OVERALL_GRADE = FindingKind(
    "cleansing",
    "overall_grade",
    private_code("PREPGRADE", "Preparation grade"),
    names=_GRADES,
    choices=tuple(_GRADES),
    agreement=same_value,
)
THIRD_GRADE = FindingKind(
    "cleansing",
    "third_grade",
    private_code("PREPTHIRD", "Segmental preparation grade"),
    unit=range_unit(1, 4),
    suffix=" (1 is best, 4 is worst)",
    choices=(1, 2, 3, 4),
    agreement=same_value,
)


def _derive(draft: Draft) -> None:
    if frames := FRAME_SCORE.among(draft.findings):
        _derive_mean(draft, frames)
    if draft.first(MEAN_SCORE) is None:
        draft.leave_out(_by_cut_off(draft.findings))
    if thirds := THIRD_GRADE.among(draft.findings):
        _derive_grade(draft, thirds)
        _derive_adequacy(draft)
    if (adequate := draft.first(ADEQUATE)) and (adequate.is_corrected or draft.differs_from_answer(adequate)):
        _leave_out_contradicting(draft, adequate)


def _derive_mean(draft: Draft, frames: Sequence[Finding]) -> None:
    """Derive the mean of a few stills, which have no verdict."""
    present = draft.first(MEAN_SCORE)
    if MEAN_SCORE.among(draft.answers) and not (present and any(frame.is_corrected for frame in frames)):
        return
    if not (scored := [frame for frame in frames if frame.value is not None]):
        draft.leave_out(MEAN_SCORE.among(draft.findings))
        return
    dirtiest = sorted(scored, key=lambda frame: int(frame.value or 0))[:CITED_FRAMES]
    mean = MEAN_SCORE.finding(
        round(fmean(int(frame.value or 0) for frame in scored), 2),
        notes=[Note(NoteKind.CAVEAT, f"Of {counted(len(scored), 'frame')} only.")],
        evidence=[seen for frame in dirtiest for seen in frame.evidence],
        model="cleansing",
    )
    draft.put_derived(mean, before=draft.first(ADEQUATE) or frames[0])


def _derive_grade(draft: Draft, thirds: Sequence[Finding]) -> None:
    grades = [int(third.value) for third in thirds if third.value is not None]
    possible = {overall_grade([*grades, *[extreme] * (len(thirds) - len(grades))]) for extreme in (1, 4)}
    value = possible.pop() if len(possible) == 1 else None
    if (signed := draft.first(OVERALL_GRADE)) and signed.is_corrected:
        if signed.value != value:
            draft.leave_out((third for third in thirds if third.value is not None), contradicted_by=signed)
            draft.leave_out(thirds)
    else:
        draft.put_derived(_verdict(draft, OVERALL_GRADE, value, "a third could not be assessed"), before=thirds[0])


def _derive_adequacy(draft: Draft) -> None:
    """The grade and the mean must agree, unless the grade is the signer's: a person outranks the model's mean."""
    (grade,) = OVERALL_GRADE.among(draft.findings)
    by_cut_off = _by_cut_off(draft.findings)
    value, reason = _is_adequate(grade), "the preparation grade could not be assessed"
    is_signers = grade.is_corrected or any(_is_adequate(one) != value for one in OVERALL_GRADE.among(draft.answers))
    if value is not None and not is_signers and any(one.value != value for one in by_cut_off):
        value, reason = None, "borderline: the mean's cut-off and the A to C grade disagree"
    draft.put_derived(_verdict(draft, ADEQUATE, value, reason), before=[*by_cut_off, grade][0])


def _verdict(draft: Draft, kind: FindingKind, value: Value | None, reason: str) -> Finding:
    (mean,) = MEAN_SCORE.among(draft.answers)
    why = reason if value is None else None
    return kind.finding(value, mean.site, reason=why, evidence=mean.evidence, model="cleansing")


def _leave_out_contradicting(draft: Draft, adequate: Finding) -> None:
    if adequate.value is None and not adequate.is_corrected:
        return
    if (grade := draft.first(OVERALL_GRADE)) and grade.value is not None and _is_adequate(grade) != adequate.value:
        draft.leave_out([grade, *THIRD_GRADE.among(draft.findings)], contradicted_by=adequate)
    if (mean := draft.first(MEAN_SCORE)) and mean.value is not None:
        passes = next((one.value for one in _by_cut_off(draft.answers)), float(mean.value) >= CUT_OFF)
        if passes != adequate.value:
            draft.leave_out([mean, *_by_cut_off(draft.findings)])


def _is_adequate(grade: Finding) -> bool | None:
    return None if grade.value is None else grade.value != "C"


def _by_cut_off(findings: Sequence[Finding]) -> list[Finding]:
    return BY_MEAN.among(findings) + BY_OWN_CUT_OFF.among(findings)


def _headline(findings: Sequence[Finding]) -> list[str]:
    means = [mean for mean in MEAN_SCORE.among(findings) if mean.value is not None]
    lines = [f"Mean cleansing score {MEAN_SCORE.words(mean.value)}" for mean in means]
    for adequate in ADEQUATE.among(findings):
        words = ", ".join(filter(None, (ADEQUATE.words(adequate.value), adequate.reason)))
        lines.append(f"Bowel preparation: {lower_first(words)}")
    return lines


_KINDS = (MEAN_SCORE, FRAME_SCORE, ADEQUATE, BY_MEAN, BY_OWN_CUT_OFF, OVERALL_GRADE, THIRD_GRADE)
_TASKS = {"cleansing": "Cleansing"}
ANALYZER = Declaration("cleansing", __package__, 30, _KINDS, _TASKS, _derive, _headline)
