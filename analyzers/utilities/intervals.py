"""The uncertainty of a share."""

from scipy.stats import binomtest


def wilson(hits: int, count: int) -> tuple[float, float]:
    """The 95% interval."""
    low, high = binomtest(hits, count).proportion_ci(method="wilson")
    return float(low), float(high)
