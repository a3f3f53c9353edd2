"""False alarms and misses as a clinician receives them: per study of stills, and per minute of video."""

from benchmarks import alarms_in_stills, alarms_in_video


def run():
    alarms_in_stills.run()
    alarms_in_video.run()
