"""Where the ordinary values of a quantity end, and what kind of tail it has.

As in the peaks-over-threshold method, a tail is measured where it is still well filled, and carried on from
there. It is taken to fall off exponentially, which is generous to a Gaussian, unless it proves heavier.
"""

from typing import NamedTuple

import numpy as np

from clustlib.kernels.arrays import Array

_SUSPECT_SHARE, _SUSPECT_ROWS = 0.02, 3  # the farthest values may be the anomalies, so they set no slope
_BAND = 5  # the tail holds this many times as many values as are suspect, and the body as many times more
_HEAVIEST = 0.3  # a generalised Pareto shape: a heavier power law has the ratio below, and takes logarithms
_GAUSSIAN = -0.6  # a little under a Gaussian's stretch
_ERRORS = 3  # standard errors within which a stretch may be off by chance
_LEAST_RATIO = 2.5  # of the 98% quantile to the median: over a narrower range, logarithms change little
FEW_VALUES = 30  # a column with no more distinct values is a count or a grade, not a measurement


class Tail(NamedTuple):
    start: float  # the largest value that is not suspect
    share: float  # of the values, that lie from there on
    length: float  # over which the share of the values beyond falls by a factor e
    stretch: float  # the log of that length over the body's: 0 if exponential, above 0 if heavier
    error: float  # the standard error of the logs of both

    @classmethod
    def of(cls, values: Array) -> "Tail":
        """The upper tail of one value or more."""
        ascending, count = np.sort(values), len(values)
        suspect = min(max(int(_SUSPECT_SHARE * count), _SUSPECT_ROWS), count // 4)
        tail = min(_BAND * suspect, count // 2)
        # Equal values are spread evenly down to the value before, so that counts have a slope too.
        lasts = np.flatnonzero(np.append(np.diff(ascending), 1))
        untied = np.interp(np.arange(count), lasts, ascending[lasts])
        outer, inner = _length(untied, suspect, tail), _length(untied, tail, count // 2)
        stretch = np.log(max(outer, 1e-300)) - np.log(max(inner, 1e-300)) if tail < count // 2 else 0
        error = 1.1 / max(tail - suspect, 1) ** 0.5  # the body's length adds a tenth
        return cls(float(ascending[-suspect - 1]), (suspect + 1) / count, outer, float(stretch), error)

    def fence(self, share: float) -> float:
        """The value that this share of ordinary values would exceed."""
        shape = np.clip(self.stretch / np.log(_BAND), 1e-9, _HEAVIEST)
        lengths = np.expm1(shape * np.log(self.share / share)) / shape
        return float(self.start + self.length * (1 + self.error) * lengths)

    def is_at_most(self, shape: float) -> bool:
        """Whether it is no heavier than a generalised Pareto tail of that shape."""
        return bool(self.stretch < shape * np.log(_BAND) + _ERRORS * self.error)

    def is_at_least(self, stretch: float) -> bool:
        return self.stretch > stretch - (_ERRORS - 1) * self.error


def _length(ascending: Array, beyond: int, within: int) -> float:
    """From the `within` largest values; the `beyond` largest count only as being beyond the others."""
    top = ascending[-within - 1 :]
    return float((np.minimum(top, top[-beyond - 1]) - top[0]).sum() / max(within - beyond, 1))


def fences(values: Array, share: float) -> Array:
    return np.array([-Tail.of(-values).fence(share), Tail.of(values).fence(share)])


def suits_logarithms(sizes: Array, is_one_sided: bool) -> bool:
    """Whether positive values have a long tail that goes on from their body, as amounts of money do."""
    median, high = np.quantile(sizes, [0.5, 0.98])
    return bool(
        high > _LEAST_RATIO ** (1 if is_one_sided else 2) * median  # a bell around zero has a wide ratio too
        and Tail.of(sizes).is_at_least(_GAUSSIAN / 2)
        and Tail.of(np.log(sizes)).is_at_most(0)  # heavier than a power law is another population
    )


def tails_off(values: Array) -> bool:
    """Whether the values thin out smoothly: with no far group at either end, and no pile at the top."""
    upper = Tail.of(values)
    return upper.is_at_least(_GAUSSIAN) and all(
        own.is_at_most(_HEAVIEST) for own in (upper, Tail.of(-values))
    )
