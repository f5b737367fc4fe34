"""Each job from end to end: read, fit, report, publish."""
