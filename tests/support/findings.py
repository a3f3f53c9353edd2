"""Studies made of real pictures, and ways to pick from their findings."""

import cv2
import numpy as np

from analyzers.findings import Site
from tests.support import objects
from tests.support.requirements import real

SIZE = (352, 288)


def named(findings, name):
    return [finding for finding in findings.findings if finding.name == name]


def values(findings, name):
    return [finding.value for finding in named(findings, name)]


def subscore(findings, site=Site.OVERALL):
    return next(finding for finding in named(findings, "subscore") if finding.site == site)


def stills(paths, **attributes):
    return [objects.still(objects.load(path), InstanceNumber=n, **attributes) for n, path in enumerate(paths, start=1)]


def held(picture, seconds):
    return [np.roll(picture, shift % 3, axis=1) for shift in range(5 * seconds)]


def captioned(picture, *lines):
    panel = np.zeros((picture.shape[0], 240, 3), np.uint8)
    for row, line in enumerate(lines, start=1):
        cv2.putText(panel, line, (10, 34 * row), cv2.FONT_HERSHEY_SIMPLEX, 0.65, (255, 255, 255), 1, cv2.LINE_AA)
    return np.hstack([panel, picture])


def capsule_frames(**counts):
    """For instance clean=60, dirty=30, in that order."""
    scores = {"clean": "5", "dirty": "1", "fair": "3"}
    pools = {kind: [objects.load(path) for path in real("capsule", 15, cleansing=scores[kind])] for kind in counts}
    return [pools[kind][index % 15] for kind, count in counts.items() for index in range(count)]
