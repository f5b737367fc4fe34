from functools import partial

from clustlib.methods.fcm import fit_fcm
from clustlib.runs.topics import run_topics

run = partial(run_topics, fit_fcm)
