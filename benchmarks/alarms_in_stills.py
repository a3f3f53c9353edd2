"""Studies of stills, drawn at random from pictures that the models never saw. Each picture is measured once."""

import csv
import random
from dataclasses import dataclass, replace
from functools import cache

import av
import numpy as np

from analyzers.annotations import Annotations
from analyzers.continuity import with_distinct_ids
from analyzers.derivation import derive
from analyzers.frames import examination
from analyzers.frames.candidates import CandidateFrame
from analyzers.frames.samples import Recording, Sample, Study
from analyzers.media.frames import Frame, to_working_size
from analyzers.media.pictures import read_picture
from analyzers.progress import no_progress
from analyzers.utilities.parallel import in_parallel
from analyzers.validation.metrics import quadratic_kappa
from benchmarks.held_out import SOURCES, held_out_pipeline
from benchmarks.measure import tell
from tests.support.requirements import data

STUDIES = 400
ANALYZERS = ("mayo", "histology", "diagnosis", "bowel_prep")
HEALTHY_LANDMARKS = {"cecum", "normal", "normal-cecum", "retroflex-rectum"}


@dataclass
class Still:
    row: dict
    sample: Sample
    measures: dict


def rows_of(dataset, **wanted):
    with (data() / dataset / "labels.csv").open() as file:
        rows = [row | {"file": data() / dataset / row["file"]} for row in csv.DictReader(file)]
    return [row for row in rows if all(row[column] in values for column, values in wanted.items())]


def plain_frames():
    for clip in rows_of("sequences", frames_with_polyp={"0"}, source={"Colon10K"}):
        with av.open(clip["file"]) as video:
            frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)][::4]
        yield from (clip | {"file": f"{clip['file']} {number}", "picture": one} for number, one in enumerate(frames))


@cache
def pictures():
    return {
        "healthy": rows_of("healthy", polyp={"0"})[::2],
        "plain": list(plain_frames()),
        "landmarks": rows_of("findings", finding=HEALTHY_LANDMARKS),
        "stool": rows_of("stool") + rows_of("findings", finding={"bbps-0-1", "bbps-2-3"}),
        "polyps": rows_of("healthy", polyp={"1"})[::2],
        "colitis": rows_of("colitis", mayo={"1", "2", "3"})[::3],
    }


@cache
def measured(name, without_source=False):
    def measure(row):
        pipeline = held_out_pipeline(SOURCES if without_source else row["fold"])
        picture = to_working_size(row["picture"] if "picture" in row else read_picture(row["file"]))
        frame = CandidateFrame(str(row["file"]), Frame(1, None, lambda: picture), pipeline.models)
        analyzers = {name: pipeline.analyzers[name] for name in ANALYZERS}
        asked = {name: one for name, one in analyzers.items() if frame.is_readable or one.wants_unreadable_frames}
        return Still(row, Sample.of(frame), {name: one.measure(frame, [frame]) for name, one in asked.items()})

    return list(in_parallel(measure, pictures()[name]))


def findings_of(stills):
    """What the pipeline concludes from these measures."""
    samples = [replace(still.sample) for still in stills]
    examination.settle(samples, [], None)
    study, observed = Study(Annotations(), no_progress, [], [Recording([], samples)]), []
    for name in ANALYZERS:
        analyzer = held_out_pipeline(SOURCES).analyzers[name]
        pairs = [(sample, still.measures.get(name)) for sample, still in zip(samples, stills, strict=True)]
        kept = [pair for pair in pairs if pair[1] is not None and pair[0].examination in analyzer.examinations]
        observed += analyzer.conclude(kept, study)
    return derive(with_distinct_ids(observed), {}, ANALYZERS)


def verdicts(stills):
    """The study's Mayo grade, or -1 for none, and whether it has a polyp and K51."""
    findings = findings_of(stills)
    grade = next((found.value for found in findings if found.name == "subscore" and found.value is not None), -1)
    return grade, any(found.name == "lesion" for found in findings), any(found.value == "K51" for found in findings)


def studies_of(stills, size):
    draw = random.Random(size)
    return [[still] for still in stills] if size == 1 else [draw.sample(stills, size) for _ in range(STUDIES)]


def tell_alarms(what, stills, sizes):
    for size in sizes:
        grades, polyps, k51 = np.array([verdicts(study) for study in studies_of(stills, size)]).T
        shares = (grades > 0).mean(), k51.mean(), polyps.mean(), (grades < 0).mean()
        figures = "Mayo 1 or more {:.1%}, K51 {:.1%}, a polyp {:.1%}, no grade {:.1%}".format(*shares)
        tell(f"{what} ({len(stills)}), in studies of {size}", figures)


def tell_colitis():
    stills, draw = measured("colitis"), random.Random(0)
    truth, grades = np.array([(int(still.row["mayo"]), verdicts([still])[0]) for still in stills]).T
    kappa = quadratic_kappa(truth[grades >= 0], grades[grades >= 0])
    tell(f"Colitis stills ({len(stills)})", f"quadratic kappa {kappa:.3f}, no grade {(grades < 0).mean():.1%}")
    for size, inflamed in ((10, 1), (40, 1), (40, 3)):
        studies = [
            draw.sample(stills, inflamed) + others for others in studies_of(measured("healthy"), size - inflamed)
        ]
        missed = np.mean([verdicts(study)[0] < 1 for study in studies])
        tell(f"  {inflamed} of them in a study of {size} otherwise healthy stills", f"missed in {missed:.1%}")


def run():
    for name, what in (("healthy", "Healthy close views"), ("plain", "Frames of plain colon")):
        tell_alarms(f"{what}, out of fold", measured(name), (1, 10, 40))
        tell_alarms("  without the first two folds", [one for one in measured(name) if one.row["fold"] > "1"], (10,))
        tell_alarms("  source left out", measured(name, without_source=True), (1, 10, 40))
    tell_alarms("Healthy landmarks, out of fold", measured("landmarks"), (1,))
    tell_alarms("Frames of Boston 0 to 3, out of fold", measured("stool"), (1,))
    tell_alarms("Close views of polyps, out of fold", measured("polyps"), (1, 10))
    tell_alarms("  source left out", measured("polyps", without_source=True), (1, 10))
    tell_colitis()
