"""The Mayo endoscopic subscore of a colonoscopy."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from analyzers.findings import Examination, Finding, Site
from analyzers.looks import Look
from analyzers.mayo_models import Graded, mayo_grader
from analyzers.mayo_rules import RUN_LENGTH, Severity, worst, worst_confident, worst_run
from analyzers.models.folder import Model
from analyzers.samples import Sample, Study

_WRONG_EXAMINATION = {
    "gastroscopy": "the pictures show a gastroscopy, not a colonoscopy",
    "other": "no picture was recognized as endoscopy",
}


Frames = Sequence[tuple[Sample, Graded]]


class Mayo:
    name = "mayo"
    examinations: Sequence[Examination] = ("colonoscopy",)

    def __init__(self, models: dict[str, Model]) -> None:
        self._grade, self._absent = mayo_grader(models["mayo"]), models["mayo"].card.absent

    def warm_up(self, look: Look) -> None:
        self._grade(look)

    def measure(self, best: Look, candidates: Sequence[Look]) -> Graded | None:
        return self._grade(best) if best.view == "white-light" else None

    def conclude(self, measured: Frames, study: Study) -> list[Finding]:
        if measured and self._absent:
            study.notes.append(
                f"This Mayo model was trained without grade {' and '.join(self._absent)}, and never gives it."
            )
        return mayo_findings(measured, study)


def mayo_findings(measured: Frames, study: Study) -> list[Finding]:
    if study.examination == "capsule":
        return []
    if study.problems and not study.samples:
        return [_not_assessable(Site.OVERALL, "no object of the study could be read")]
    if study.examination != "colonoscopy":
        return [_not_assessable(Site.OVERALL, _WRONG_EXAMINATION[study.examination])]
    samples = [sample for sample in study.samples if sample.examination == "colonoscopy" or not sample.readable]
    frames = [(sample, graded) for sample, graded in measured if sample.site != Site.ILEUM]
    named = any(sample.site != Site.UNKNOWN for sample in samples)
    sites = [site for site in Site if site != Site.ILEUM and named and any(sample.site == site for sample in samples)]
    positions = {site: [index for index, (sample, _) in enumerate(frames) if sample.site == site] for site in sites}
    severities: dict[Site, Severity] = {site: _severity(frames, found) for site, found in positions.items() if found}
    findings = [_overall(frames, severities, samples, study), *([_mean(Site.OVERALL, frames)] if frames else [])]
    for site in sites:
        here = [sample for sample in samples if sample.site == site]
        origins = {"site_origin": sorted({sample.site_origin for sample in here if sample.site_origin})}
        if site in severities:
            findings.append(_subscore(site, frames, severities[site], study).model_copy(update=origins))
            findings.append(_mean(site, [frames[index] for index in positions[site]]))
        elif site != Site.UNKNOWN:
            findings.append(_not_assessable(site, _why_ungraded(here)).model_copy(update=origins))
    return findings


def _overall(frames: Frames, segments: dict[Site, Severity], samples: Sequence[Sample], study: Study) -> Finding:
    """The worst of the whole and of each segment, so that naming segments never lowers it."""
    if not frames:
        return _not_assessable(Site.OVERALL, _why_ungraded(samples))
    whole = _severity(frames, range(len(frames)))
    assessed = {site: own for site, own in segments.items() if not own.is_scattered}
    severity = worst([whole, *assessed.values()])
    finding = _subscore(Site.OVERALL, frames, severity, study)
    sites = [site for site, own in assessed.items() if site != Site.UNKNOWN and own.grade == finding.value != 0]
    expected = {id(sample): round(sum(graded.at_least), 2) for sample, graded in frames}
    notes = [f"Worst in: {', '.join(sites)}."] * bool(sites) + finding.notes
    if left_out := len(study.samples) - len(frames):
        notes.append(
            f"{left_out} of {len(study.samples)} stills or windows were not graded: unreadable, "
            "not recognized as colon, or with dye, an instrument or enhanced light."
        )
    timeline = [sample.shot.on_timeline(expected.get(id(sample))) for sample in samples]
    return finding.model_copy(update={"notes": notes, "timeline": timeline})


def _severity(frames: Frames, positions: Sequence[int]) -> Severity:
    stills, videos = [], defaultdict(list)
    for position in positions:
        sample, graded = frames[position]
        severity = Severity(graded.at_least, (position,))
        if sample.shot.seconds is None:
            stills.append(severity)
        else:
            videos[sample.shot.sop_instance_uid].append(severity)
    return worst([worst_run(windows) for windows in videos.values()] + ([worst_confident(stills)] if stills else []))


def _subscore(site: Site, frames: Frames, severity: Severity, study: Study) -> Finding:
    cited = [frames[position] for position in severity.frames]
    evidence = [
        study.gallery.cite(sample.shot, heatmap=graded.heatmap(sample.shot, severity.grade)) for sample, graded in cited
    ]
    if severity.is_scattered:
        finding = _not_assessable(site, "the frames support grades too far apart to choose one")
        return finding.model_copy(update={"evidence": evidence})
    notes = []
    if severity.probabilities[severity.grade] < 0.6:
        notes.append("Borderline: a neighbouring grade is also likely.")
    if cited[0][0].shot.seconds is not None and len(cited) < RUN_LENGTH:
        notes.append(f"It rests on {len(cited)} readable five-second window{'s' * (len(cited) > 1)} only.")
    worse = sum(
        Severity(graded.at_least).grade > severity.grade
        for sample, graded in frames
        if site in (Site.OVERALL, sample.site)
    )
    if worse:
        notes.append(
            f"{worse} isolated or doubtful frame{'s' * (worse > 1)} scored higher and did not decide the grade."
        )
    return Finding(
        analyzer="mayo",
        name="subscore",
        site=site,
        value=severity.grade,
        probabilities={str(grade): round(share, 4) for grade, share in enumerate(severity.probabilities)},
        at_least={str(grade): round(share, 4) for grade, share in enumerate(severity.at_least, start=1)},
        notes=notes,
        evidence=evidence,
        model="mayo",
    )


def _mean(site: Site, frames: Frames) -> Finding:
    """The paper's aggregate: each probability averaged over the frames."""
    at_least = [fmean(column) for column in zip(*(graded.at_least for _, graded in frames), strict=True)]
    return Finding(
        analyzer="mayo",
        name="mean_subscore",
        site=site,
        value=round(sum(at_least), 1),
        at_least={str(grade): round(share, 4) for grade, share in enumerate(at_least, start=1)},
        notes=[f"Over {len(frames)} graded frame{'s' * (len(frames) > 1)}."],
        timeline=[sample.shot.on_timeline(round(sum(graded.at_least), 2)) for sample, graded in frames],
        model="mayo",
    )


def _why_ungraded(samples: Sequence[Sample]) -> str:
    readable = [sample for sample in samples if sample.readable]
    if not readable:
        return "no readable frame"
    if all(sample.site == Site.ILEUM for sample in readable):
        return "only the terminal ileum is shown, and the score grades the colon"
    return "no readable frame shows the colon in white light without dye or an instrument"


def _not_assessable(site: Site, reason: str) -> Finding:
    return Finding(analyzer="mayo", name="subscore", site=site, value=None, reason=reason, model="mayo")
