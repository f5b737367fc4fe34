from functools import partial

from clustlib.methods.swarm import fit_swarm
from clustlib.runs.topics import run_topics

run = partial(run_topics, fit_swarm)
