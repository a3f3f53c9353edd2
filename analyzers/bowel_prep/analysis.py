"""How much of the colon's view is hidden, overall and by segment, and the Boston score that this suggests."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from analyzers.bowel_prep import rules
from analyzers.bowel_prep.declaration import ADEQUATE, BOSTON, HIDDEN_SHARE, POOR
from analyzers.findings import Evidence, Finding, Note, NoteKind, Origin, Site
from analyzers.frames.analyzer import Analyzer
from analyzers.frames.candidates import CandidateFrame
from analyzers.frames.samples import Sample, Study
from analyzers.models.runtime import Floats
from analyzers.models.shapes import GRID
from analyzers.utilities.words import counted

_CITED, _WORTH_SHOWING = 3, 0.05


@dataclass(frozen=True)
class _View:
    sample: Sample
    stool: Floats
    is_withdrawal: bool

    @property
    def share(self) -> float:
        return self.sample.hidden_share

    def cited(self, study: Study) -> Evidence:
        return study.gallery.cite(self.sample.capture, heatmap=self.stool.reshape(GRID, GRID))


class BowelPrep(Analyzer[Floats]):
    examinations = ("colonoscopy",)
    wants_unreadable_frames = True

    def measure(self, best: CandidateFrame, candidates: Sequence[CandidateFrame]) -> Floats | None:
        if best.view == "enhanced-light":  # Stool looks like blood in it.
            return None
        shows_mucosa = best.is_readable and best.view == "white-light"
        return best.stool if rules.tells_of_preparation(best.hidden_share, shows_mucosa) else None

    def conclude(self, measured: Sequence[tuple[Sample, Floats]], study: Study) -> list[Finding]:
        if study.examination != "colonoscopy":
            return []
        withdrawal = _withdrawal_in(study)
        views = [_View(one, stool, id(one) in withdrawal) for one, stool in measured if one.site != Site.ILEUM]
        if not views:
            reason = "no frame shows the colon or what hides it in white light"
            return [HIDDEN_SHARE.finding(None, Site.OVERALL, reason=reason, model="stool")]
        by_site = {site: here for site in Site if (here := [view for view in views if view.sample.site == site])}
        if list(by_site) == [Site.UNKNOWN]:
            return [_hidden_share(Site.OVERALL, views, study), self._estimate(Site.OVERALL, views, study)]
        return [
            _hidden_share(Site.OVERALL, views, study),
            *(self._estimate(site, here, study) for site, here in by_site.items()),
            *(_hidden_share(site, here, study) for site, here in by_site.items()),
        ]

    def _estimate(self, site: Site, views: Sequence[_View], study: Study) -> Finding:
        on_the_way_out = [view for view in views if view.is_withdrawal]
        judged = on_the_way_out or views
        chosen = judged[rules.cleaner_view([view.share for view in judged])]
        poor = rules.probability_of_poor(self.models["boston"].weights, chosen.share)
        value, when = rules.estimate_from(poor), " during withdrawal" if on_the_way_out else ""
        return BOSTON.finding(
            value,
            site,
            site_origin=_origins(site, views),
            reason=None if value else "the views leave it in doubt",
            probabilities={POOR: round(poor, 4), ADEQUATE: round(1 - poor, 4)},
            notes=[Note(NoteKind.DETAIL, f"From the cleaner of {counted(len(judged), 'view')}{when}.")],
            evidence=[chosen.cited(study)],
            model="boston",
        )


def _hidden_share(site: Site, views: Sequence[_View], study: Study) -> Finding:
    percent = {id(view.sample): round(100 * view.share) for view in views}
    shown = [one for one in study.samples if one.examination == "colonoscopy" or not one.readable]
    dirtiest = sorted(views, key=lambda view: -view.share)[: _CITED if site == Site.OVERALL else 1]
    return HIDDEN_SHARE.finding(
        round(100 * fmean(view.share for view in views)),
        site,
        site_origin=_origins(site, views),
        notes=[Note(NoteKind.DETAIL, f"The mean of {counted(len(views), 'view')}, before and after washing.")],
        # A segment always cites a frame, by which a signer's decision follows it through a new name.
        evidence=[view.cited(study) for view in dirtiest if view.share >= _WORTH_SHOWING or site != Site.OVERALL],
        timeline=[one.capture.on_timeline(percent.get(id(one))) for one in shown if site == Site.OVERALL],
        model="stool",
    )


def _withdrawal_in(study: Study) -> set[int]:
    """The ids of the samples that were taken on the way out."""
    withdrawal: set[int] = set()
    for recording in study.recordings:
        if (start := rules.withdrawal_start([sample.site for sample in recording.samples])) is not None:
            withdrawal.update(map(id, recording.samples[start:]))
    return withdrawal


def _origins(site: Site, views: Sequence[_View]) -> list[Origin]:
    return sorted({origin for view in views if site != Site.OVERALL and (origin := view.sample.site_origin)})


ANALYZER = BowelPrep
