"""The fast path beside the exhaustive mode. At 4 frames a second, as the latter scores each of them."""

from benchmarks.footage import WORK, Footage
from benchmarks.held_out import held_out_model
from benchmarks.measure import analyze, tell

VIDEOS = [
    Footage(f"agreement {seed}", 8 * 27, seed, height=540, rate=4, bits_per_second=2_000_000) for seed in range(11, 14)
]


def run():
    (config := WORK / "held-out.toml").write_text(
        f'data_dir = "unused"\n[models]\nmayo = "{held_out_model("mayo")}"\n[[rules]]\nanalyzers = ["mayo"]\n'
    )
    pairs = []
    for footage in VIDEOS:
        fast, every = (
            {
                found["site"]: found["value"]
                for found in analyze(footage.path, "--config", config, *mode).named("subscore")
            }
            for mode in ((), ("--exhaustive",))
        )
        pairs += [(fast.get(site), every.get(site)) for site in (fast.keys() | every.keys()) - {"overall"}]
    different = [pair for pair in pairs if pair[0] != pair[1]]
    tell(
        "Segments with the same grade",
        f"{len(pairs) - len(different)} of {len(pairs)}",
        len(different) <= 0.05 * len(pairs),
    )
    tell("The others, fast and exhaustive", different)
