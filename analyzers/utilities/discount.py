"""Keep false alarms from piling up with the length of a study."""


def discounted(probability: float, pictures: float, strength: float) -> float:
    """The probability of an alarm that is one among this many pictures. Its odds fall by `pictures ** strength`."""
    return float(probability / (probability + (1 - probability) * pictures**strength))
