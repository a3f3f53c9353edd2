"""The uncertainty of a share."""

_Z = 1.959964


def wilson(hits: int, count: int) -> tuple[float, float]:
    """The 95% interval."""
    centre = (hits + _Z**2 / 2) / (count + _Z**2)
    reach = _Z * (hits * (count - hits) / count + _Z**2 / 4) ** 0.5 / (count + _Z**2)
    return max(0.0, centre - reach), min(1.0, centre + reach)
