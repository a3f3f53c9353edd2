"""The Mayo endoscopic subscore of a colonoscopy."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

import numpy as np

from analyzers.findings import RUN_LENGTH, Examination, Finding, Note, NoteKind, Site
from analyzers.frames.analyzer import Analyzer
from analyzers.frames.candidates import CandidateFrame
from analyzers.frames.outlines import by_patch
from analyzers.frames.samples import Sample, Study
from analyzers.mayo.declaration import MEAN_SUBSCORE, SUBSCORE
from analyzers.mayo.models import Graded, mayo_grader
from analyzers.mayo.rules import Severity, worst, worst_confident, worst_run
from analyzers.mayo.second_look import SecondLook
from analyzers.models.folder import Model
from analyzers.models.runtime import Floats
from analyzers.models.stool import in_view
from analyzers.utilities.words import counted

MOSTLY_HIDDEN = 1 / 3
"""The marked share from which a frame gets no grade. On an unseen camera, more is hidden than is marked."""
_LEAST_OPEN_MUCOSA = 0.25
_NOT_FOR_CROHNS = "Crohn's disease, to which the Mayo score does not apply"

Frames = Sequence[tuple[Sample, Graded]]


class Mayo(Analyzer[Graded]):
    examinations = ("colonoscopy",)

    def __init__(self, models: dict[str, Model]) -> None:
        super().__init__(models)
        self._grade, self._absent = mayo_grader(models["mayo"]), models["mayo"].card.absent

    def warm_up(self, candidate: CandidateFrame) -> None:
        self._grade(candidate, _covered(candidate))

    def measure(self, best: CandidateFrame, candidates: Sequence[CandidateFrame]) -> Graded | None:
        if best.view != "white-light" or best.hidden_share > MOSTLY_HIDDEN:
            return None
        covered = _covered(best)
        is_open = np.average(1 - covered, weights=in_view(best.colours) + 1e-6) >= _LEAST_OPEN_MUCOSA
        return self._grade(best, covered) if is_open else None

    def window_search(self, declared: Examination | None) -> SecondLook:
        return SecondLook(declared)

    def conclude(self, measured: Frames, study: Study) -> list[Finding]:
        if measured and self._absent:
            study.notes.append(
                f"This Mayo model was trained without grade {' and '.join(self._absent)}, and never gives it."
            )
        is_incidental = not study.indication.names_colitis
        return [one.model_copy(update={"is_incidental": is_incidental}) for one in mayo_findings(measured, study)]


def _covered(candidate: CandidateFrame) -> Floats:
    """The share of each patch that is stool or a polyp's own surface. Neither is inflammation, nor its absence."""
    marks = [(candidate.stool > 0.5).astype(np.float32), *(by_patch(polyp.mask) for polyp in candidate.polyps)]
    return np.asarray(np.max(marks, axis=0), np.float32)


def mayo_findings(measured: Frames, study: Study) -> list[Finding]:
    if study.examination == "gastroscopy" and not any(sample.readable for sample in study.samples):
        return [_not_assessable(Site.OVERALL, "no readable frame")]  # A dark colon can pass for a stomach.
    if study.examination in ("capsule", "gastroscopy"):
        return []
    if study.problems and not study.samples:
        return [_not_assessable(Site.OVERALL, "no object of the study could be read")]
    if study.examination != "colonoscopy":
        return [_not_assessable(Site.OVERALL, "no picture was recognized as endoscopy")]
    if study.indication.is_crohns:
        return [_not_assessable(Site.OVERALL, f"the header names {_NOT_FOR_CROHNS}")]
    samples = [sample for sample in study.samples if sample.examination == "colonoscopy" or not sample.readable]
    frames = [(sample, graded) for sample, graded in measured if sample.site != Site.ILEUM]
    named = any(sample.site != Site.UNKNOWN for sample in samples)
    sites = [site for site in Site if site != Site.ILEUM and named and any(sample.site == site for sample in samples)]
    positions = {site: [index for index, (sample, _) in enumerate(frames) if sample.site == site] for site in sites}
    severities: dict[Site, Severity] = {site: _severity(frames, found) for site, found in positions.items() if found}
    findings = [_whole_study(frames, samples, study), *([_mean(Site.OVERALL, frames)] if frames else [])]
    for site in sites:
        here = [sample for sample in samples if sample.site == site]
        origins = {"site_origin": sorted({sample.site_origin for sample in here if sample.site_origin})}
        if site in severities:
            findings.append(_subscore(site, frames, severities[site], study).model_copy(update=origins))
            findings.append(_mean(site, [frames[index] for index in positions[site]]))
        elif site != Site.UNKNOWN:
            findings.append(_not_assessable(site, _why_ungraded(here)).model_copy(update=origins))
    return findings


def _whole_study(frames: Frames, samples: Sequence[Sample], study: Study) -> Finding:
    """The grade of all frames together. The declaration's rule raises it to that of the worst segment."""
    if not frames:
        return _not_assessable(Site.OVERALL, _why_ungraded(samples))
    finding = _subscore(Site.OVERALL, frames, _severity(frames, range(len(frames))), study)
    if left_out := len(study.samples) - len(frames):
        gap = (
            f"{left_out} of {len(study.samples)} stills or windows were not graded: unreadable, not recognized as "
            "colon, largely hidden by stool or a polyp, or with dye, an instrument or enhanced light."
        )
        finding = finding.with_notes(Note(NoteKind.GAP, gap))
    expected = {id(sample): round(sum(graded.at_least), 2) for sample, graded in frames}
    timeline = [sample.capture.on_timeline(expected.get(id(sample))) for sample in samples]
    return finding.model_copy(update={"timeline": timeline})


def _severity(frames: Frames, positions: Sequence[int]) -> Severity:
    stills, videos = [], defaultdict(list)
    for position in positions:
        sample, graded = frames[position]
        severity = Severity(graded.at_least, (position,))
        if sample.capture.seconds is None:
            stills.append(severity)
        else:
            videos[sample.capture.sop_instance_uid].append(severity)
    return worst([worst_run(windows) for windows in videos.values()] + ([worst_confident(stills)] if stills else []))


def _subscore(site: Site, frames: Frames, severity: Severity, study: Study) -> Finding:
    cited = [frames[position] for position in severity.frames]
    evidence = [
        study.gallery.cite(sample.capture, heatmap=graded.heatmap(sample.capture, severity.grade))
        for sample, graded in cited
    ]
    at_least = _by_grade(severity.at_least, first=1)
    if severity.is_scattered:
        finding = _not_assessable(site, "the frames support grades too far apart to choose one")
        return finding.model_copy(update={"evidence": evidence, "at_least": at_least})
    caveats = [f"The header mentions {_NOT_FOR_CROHNS}."] if study.indication.mentions_crohns else []
    if severity.probabilities[severity.grade] < 0.6:
        caveats.append("Borderline: a neighbouring grade is also likely.")
    if cited[0][0].capture.seconds is not None and len(cited) < RUN_LENGTH:
        caveats.append(f"It rests on {counted(len(cited), 'readable five-second window')} only.")
    here = (graded for sample, graded in frames if site in (Site.OVERALL, sample.site))
    if worse := sum(Severity(graded.at_least).grade > severity.grade for graded in here):
        caveats.append(f"{counted(worse, 'isolated or doubtful frame')} scored higher and did not decide the grade.")
    return SUBSCORE.finding(
        severity.grade,
        site,
        probabilities=_by_grade(severity.probabilities, first=0),
        at_least=at_least,
        notes=[Note(NoteKind.CAVEAT, text) for text in caveats],
        evidence=evidence,
        model="mayo",
    )


def _mean(site: Site, frames: Frames) -> Finding:
    """The aggregate of Gutierrez Becker et al. (2021): each probability averaged over the frames."""
    at_least = [fmean(column) for column in zip(*(graded.at_least for _, graded in frames), strict=True)]
    return MEAN_SUBSCORE.finding(
        round(sum(at_least), 1),
        site,
        at_least=_by_grade(at_least, first=1),
        notes=[Note(NoteKind.DETAIL, f"Over {counted(len(frames), 'graded frame')}.")],
        timeline=[sample.capture.on_timeline(round(sum(graded.at_least), 2)) for sample, graded in frames],
        model="mayo",
    )


def _by_grade(probabilities: Sequence[float], first: int) -> dict[str, float]:
    return {str(grade): round(share, 4) for grade, share in enumerate(probabilities, start=first)}


def _why_ungraded(samples: Sequence[Sample]) -> str:
    readable = [sample for sample in samples if sample.readable]
    if any(sample.hidden_share > MOSTLY_HIDDEN for sample in readable or samples):
        return "stool or fluid hides too much of the mucosa"
    if not readable:
        return "no readable frame"
    if all(sample.site == Site.ILEUM for sample in readable):
        return "only the terminal ileum is shown, and the score grades the colon"
    if any(sample.view == "white-light" and sample.site != Site.ILEUM for sample in readable):
        return "polyps or stool leave too little of the mucosa in view"
    return "no readable frame shows the colon in white light without dye or an instrument"


def _not_assessable(site: Site, reason: str) -> Finding:
    return SUBSCORE.finding(None, site, reason=reason, model="mayo")


ANALYZER = Mayo
