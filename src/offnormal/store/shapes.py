"""Compiled loops do not check their indices, so a model from a file must first have the shapes that they assume."""

import numpy as np

from offnormal.core.run import Array
from offnormal.method.classify import Classifier
from offnormal.method.classify.features import SIGNALS
from offnormal.method.classify.filter import CLUES
from offnormal.method.classify.forest import Forest
from offnormal.method.classify.likelihoods import BLOCKS
from offnormal.method.detector import Detector
from offnormal.method.diagnoser import Diagnoser
from offnormal.method.failure import KINDS
from offnormal.method.measure import STATISTICS

MOST = 1000  # rows of a probe or a window, and accepted levels


def check(model: Diagnoser) -> None:
    """Raise ValueError unless every array fits the others."""
    n = len(model.schema.channels)
    for detector in (model.detector, *model.calculated):
        _check_detector(detector, n)
    _shaped((min(len(model.probe), MOST), n), model.probe)
    _within(np.array([model.network.window if model.network else 1]), 1, MOST)
    if model.classifier:
        _check_classifier(model.classifier, n, len(model.detector.predictor.modes.centre))


def _check_detector(detector: Detector, n: int) -> None:
    predictor, limits, roles = detector[:3]
    scaling, cycle, modes, linear = predictor[:4]
    (k, phases, _), s, size = modes.centre.shape, len(STATISTICS), len(linear.spans) * n
    _shaped((n,), scaling.mean, scaling.scale, scaling.angle, scaling.step, modes.pooled, predictor.inputs)
    _shaped((n,), limits.direction, roles.judged, roles.sensor, roles.urgent)
    _shaped((2, n), scaling.valid, limits.rails)
    _shaped((k, n), modes.scale, modes.reach, linear.trust, linear.variance, linear.spread)
    _shaped((k, phases, n), modes.centre, predictor.jitter)
    _shaped((s,), limits.span, limits.averaged, limits.signed, limits.wind_up)
    _shaped((k, s, n), limits.usual, limits.limit)
    _shaped((k,), modes.quorum)
    _shaped((k, size), linear.mean)
    _shaped((k, size, size), linear.precision)
    _shaped((k, 2, n), linear.extent)
    _shaped((len(cycle.guides), phases), cycle.profile)
    _shaped((min(len(predictor.levels), MOST), n), predictor.levels)
    _within(cycle.guides, 0, n)
    if not scaling.grain > 0:
        raise ValueError("grain")


def _check_classifier(classifier: Classifier, n: int, modes: int) -> None:
    c, features, likelihoods, voter = (
        len(classifier.classes) + 1,
        classifier.features,
        classifier.likelihoods,
        classifier.voter,
    )
    _shaped((n,), features.shown, likelihoods.news)
    _shaped((modes, n), features.rough)
    _shaped((c,), likelihoods.heights, *classifier.filter[:3])
    _shaped((c, n), likelihoods.offsets)
    _shaped((c, n, BLOCKS * n), likelihoods.weights)
    _shaped((c, n, len(KINDS)), classifier.shows)
    _shaped((1 + CLUES,), classifier.filter.odds)
    _within(np.array([len(features.spans)]), 2, 10)
    if isinstance(voter, Forest):
        nodes, leaf = len(voter.feature), voter.feature < 0
        _shaped((nodes,), voter.feature, voter.threshold, voter.right)
        _within(voter.roots, 0, nodes)
        _within(voter.feature, -1, len(features.spans) * SIGNALS * (n + 2))
        _within(voter.right[leaf], 0, c)
        _within(voter.right[~leaf], np.flatnonzero(~leaf) + 1, nodes)  # every path leads on, and so ends
        _within(np.array([voter.classes]), c, c + 1)
    else:
        _within(np.array([voter.window, voter.inputs]), 1, np.array([MOST, SIGNALS * n]))


def _shaped(shape: tuple[int, ...], *arrays: Array) -> None:
    if any(array.shape != shape for array in arrays) or 0 in shape[1:]:
        raise ValueError(f"an array is not of the shape {shape}")


def _within(values: Array, low: int | Array, high: int | Array) -> None:
    if not ((low <= values) & (values < high)).all():
        raise ValueError("an index is out of range")
