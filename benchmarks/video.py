from benchmarks.baselines import bare_decode, published_seconds_a_frame
from benchmarks.footage import HD, VARIANTS
from benchmarks.measure import analyze, compare, tell
from tests.support.requirements import data


def run():
    short = data() / "videos/colonoscopy.mp4"
    analyze(short)  # Fills the cache of compiled models.
    tell("A clip of 9 seconds", f"{analyze(short).seconds:.1f} s")
    for footage in (HD, *VARIANTS):
        ours = (found := analyze(footage.path)).seconds
        tell(
            footage.name,
            f"{footage.seconds / 60:g} minutes at {footage.seconds / ours:.1f}x real time, {found.megabytes:.0f} MB",
        )
        compare("  against a bare decode", ours, bare_decode(footage.path), 4 if footage is HD else 1)
        if footage is HD:
            eager, fastest = (seconds * HD.seconds * HD.rate for seconds in published_seconds_a_frame(HD.path))
            compare("  against the published method in eager torch", ours, eager, 40)
            compare("  against the published method on OpenVINO", ours, fastest, 10)
