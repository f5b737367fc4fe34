"""What the anchors look like: by their words, the user's embeddings, or words and an encoder's vectors."""

from dataclasses import dataclass, field
from math import ceil, isqrt, log

import numpy as np

from clustlib.kernels import latent
from clustlib.kernels.arrays import Array, Matrix, Sparse
from clustlib.kernels.graph import links
from clustlib.kernels.neighbours import nearest, nearest_dense
from clustlib.kernels.sparse import top_per_row, unit_rows, with_values

NEIGHBOURS = 50  # in the graph that judges clusters; fewer make the count of topics erratic
FINE_NEIGHBOURS = 8  # so that a subject of a few dozen documents keeps a place of its own
_SEARCHED_TERMS = 40  # a document's heaviest terms find nearly the same neighbours in a quarter of the time
_REACH = 2500  # paths that a document's smoothing follows: as many rounds as its neighbours need for that
_ENCODER_DIMENSIONS = 128  # the rest hold little but the time of the search
_COMPARED, _COMPARED_DIMENSIONS = 4000, 48  # anchors that settle the encoder's weight to about .02
_MAIN_AXES = 3  # a second language is among these even if few documents use it
_CHANCE = 0.05  # the foresight of two unrelated views
_ODDS = 3.5  # for an encoder that agrees with the words; subtopics do best with weights of 0.5 to 0.75
_MOST_WEIGHT = 0.8  # an encoder alone does worse than one that the words correct a little


@dataclass(frozen=True)
class View:
    coordinates: Array
    neighbours: Sparse  # each row's nearest, with their similarities

    @classmethod
    def of(cls, features: Matrix, coordinates: Array) -> "View":
        return cls(coordinates, neighbours_of(features))

    def targets(self, neighbours: int, dimensions: int) -> Array:
        """Where the documents should lie."""
        rounds = ceil(round(log(_REACH, neighbours), 6))
        return latent.smoothed(self.coordinates, self.graph(neighbours), dimensions, rounds)

    def graph(self, neighbours: int) -> Sparse:
        return links(top_per_row(self.neighbours, neighbours))


@dataclass(frozen=True)
class Teacher:
    """An encoder's vectors of the anchors, and how much they count against the words."""

    vectors: Array = field(default_factory=lambda: np.zeros(0))
    topic_weight: float = 0.0
    subtopic_weight: float = 0.0

    @classmethod
    def weighed(cls, encoded: Array, terms: Sparse, coordinates: Array) -> "Teacher":
        """By how well the encoder and the words foresee each other's neighbours.

        In a language that it does not know, an encoder foresees nothing and counts for nothing. Otherwise
        it is good at paraphrases, and so at subtopics. Broadly it also sorts by sentiment, so it shapes
        the topics only if one of the words' main divisions, such as language, means nothing to it.
        """
        vectors = unit_rows(latent.principal_components(unit_rows(encoded), _ENCODER_DIMENSIONS))
        words = View.of(terms[:_COMPARED], coordinates[:_COMPARED])
        encoder = View.of(vectors[:_COMPARED], vectors[:_COMPARED])
        (by_encoder, _), (by_words, by_main_axis) = _foresight(encoder, words), _foresight(words, encoder)
        odds = _ODDS * (by_encoder - _CHANCE) * (by_encoder / by_words) ** 2
        weights = np.clip([1 - by_main_axis / by_encoder, odds / (1 + odds)], 0, _MOST_WEIGHT)
        return cls(vectors, *weights.round(2).tolist())

    def view(self, terms: Sparse, coordinates: Array, weight: float) -> View:
        """Cosines are the weighted mean of the words' and the encoder's."""
        if not weight:
            return View.of(terms, coordinates)
        own, other = np.sqrt([weight, 1 - weight], dtype=np.float32)
        found = nearest_dense(own * self.vectors, _count(terms), other * _heaviest(terms))
        joined = np.hstack([other * unit_rows(coordinates), own * self.vectors])
        return View(joined, with_values(found, np.maximum(found.data - 1, 0)))


def neighbours_of(features: Matrix) -> Sparse:
    if isinstance(features, np.ndarray):
        return nearest_dense(features, _count(features))
    return nearest(_heaviest(features), _count(features))


def _count(rows: Matrix) -> int:
    return min(NEIGHBOURS, isqrt(rows.shape[0]))


def _heaviest(terms: Sparse) -> Sparse:
    return unit_rows(top_per_row(terms, _SEARCHED_TERMS))


def _foresight(view: View, other: View) -> tuple[float, float]:
    """How alike the other view's neighbours are in this one, as a share of how alike its own are.

    It is given for all axes together, and for the worst of the main ones.
    """
    points = view.targets(FINE_NEIGHBOURS, _COMPARED_DIMENSIONS)
    graphs = view.graph(FINE_NEIGHBOURS), other.graph(FINE_NEIGHBOURS)
    own, others = ((points * (graph @ points)).sum(axis=0) / max(1, graph.nnz) for graph in graphs)
    own = np.maximum(own, 1e-9)
    overall, worst = np.clip([others.sum() / own.sum(), (others / own)[:_MAIN_AXES].min()], _CHANCE, 1)
    return float(overall), float(worst)
