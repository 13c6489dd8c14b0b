"""Compiled loops do not check their indices, so a model from a file must first have the shapes that they assume."""

import numpy as np

from offnormal.core.run import Array
from offnormal.method.charts.recurrence import Recurrence
from offnormal.method.detector import Detector
from offnormal.method.diagnoser import Diagnoser
from offnormal.method.name import failures
from offnormal.method.name.classifier import Classifier
from offnormal.method.name.features import SIGNALS
from offnormal.method.name.forest import Forest
from offnormal.method.name.likelihoods import BLOCKS
from offnormal.method.plant import Plant
from offnormal.method.predict.gaussian import Gaussian

MOST = 1000  # rows of a probe or a window, and accepted levels


def check(model: Diagnoser) -> None:
    """Raise ValueError unless every array fits the others."""
    n, notices = len(model.schema.channels), model.notices
    modes, phases, _ = model.detector.plant.condition.modes.centre.shape
    _check_plant(model.detector.plant, modes, phases, n)
    _check_detector(model.detector, modes, phases, n)
    _shaped((modes, n), notices.unit)
    _shaped((2, modes, n), notices.warning, notices.urgent)
    _shaped((n, n), notices.influence)
    _shaped((n,), notices.spread, notices.direction)
    _within(np.array([notices.point * notices.time_constant, notices.ageing]), 1, np.inf)
    _within(
        np.array([notices.scales, notices.recent, notices.points - notices.recent, notices.points // 2 - 2]), 1, MOST
    )
    _within(np.array([model.failures.channels]), n, n + 1)
    _shaped((2, model.failures.calibration.shape[1]), model.failures.calibration)
    _check_forest(model.failures.forest, failures.FEATURES, len(failures.LEARNED))
    _shaped((min(len(model.probe), MOST), n), model.probe)
    _within(np.array([model.network.window if model.network else 1]), 1, MOST)
    if model.experience:
        _shaped((n,), model.experience.low, model.experience.high)
    if model.signatures:
        _shaped((len(model.signatures.names), n), model.signatures.patterns)
        _shaped((modes, n), model.signatures.chart.limit)
    if model.classifier:
        _check_classifier(model.classifier, n, modes)


def _check_plant(plant: Plant, k: int, phases: int, n: int) -> None:
    scaling, cycle, modes, predictor = (
        plant.condition.scaling,
        plant.condition.cycle,
        plant.condition.modes,
        plant.predictor,
    )
    _shaped(
        (n,),
        scaling.mean,
        scaling.scale,
        scaling.angle,
        scaling.working,
        scaling.step,
        scaling.resolution,
        modes.pooled,
    )
    _shaped((n,), predictor.inputs, predictor.drivers.sole)
    if predictor.drivers.spread.size:
        _shaped((k, n), predictor.drivers.spread)
    _shaped((2, n), scaling.valid, scaling.rails)
    _shaped((k,), modes.quorum)
    _shaped((k, n), modes.scale, modes.reach, predictor.drivers.offsets)
    _shaped((k, phases, n), modes.centre, predictor.jitter)
    _shaped((*predictor.gaussian.mean.shape, n), predictor.drivers.weights)
    _shaped((len(cycle.guides), phases), cycle.profile)
    _within(cycle.guides, 0, n)
    _within(np.array([plant.condition.rounding.grain]), np.finfo(float).eps, np.inf)
    _check_gaussian(predictor.gaussian, k, n)
    if levels := predictor.levels:
        _shaped((min(len(levels.offsets), MOST), k, n), levels.offsets)
        _check_gaussian(levels.steady, k, n)


def _check_gaussian(gaussian: Gaussian, k: int, n: int) -> None:
    size = len(gaussian.spans) * n
    _shaped((k, size), gaussian.mean)
    _shaped((k, size, size), gaussian.precision)
    _shaped((k, n), gaussian.trust, gaussian.variance, gaussian.spread)
    _shaped((k, 2, n), gaussian.extent)


def _check_detector(detector: Detector, k: int, phases: int, n: int) -> None:
    """A chart's arrays have a column for each channel, and any that it keeps by mode a line for each mode."""
    roles = detector.isolation
    _shaped((n,), detector.direction, detector.urgent, roles.judged, roles.instrument, roles.states)
    _shaped((n, n), roles.ingredients)
    for chart in detector.charts:
        blank = type(chart)(view=chart.view, span=chart.span)
        for name, array in vars(chart).items():
            if isinstance(array, np.ndarray):
                _shaped((*(size or k for size in getattr(blank, name).shape[:-1]), n), array)
        if isinstance(chart, Recurrence):
            _within(np.array([chart.span]), phases, phases + 1)


def _check_classifier(classifier: Classifier, n: int, modes: int) -> None:
    c, features, likelihoods = len(classifier.classes) + 1, classifier.features, classifier.likelihoods
    _shaped((n,), features.shown, likelihoods.news)
    _shaped((modes, n), features.rough)
    _shaped((c,), likelihoods.heights, classifier.precision, classifier.trials, classifier.cusum.patience)
    _shaped((c, n), likelihoods.offsets)
    _shaped((c, n, BLOCKS * n), likelihoods.weights)
    _shaped((c, n, len(failures.KINDS)), classifier.shows)
    _within(np.array([len(features.spans)]), 2, 10)
    if isinstance(voter := classifier.voter, Forest):
        _within(np.array([voter.classes]), c, c + 2)  # the trees of an older format have no unknown class
        _check_forest(voter, len(features.spans) * SIGNALS * (n + 2), voter.classes)
    else:
        _within(np.array([voter.window, voter.inputs]), 1, np.array([MOST, SIGNALS * n]))


def _check_forest(forest: Forest, features: int, classes: int) -> None:
    nodes, leaf = len(forest.feature), forest.feature < 0
    _shaped((nodes,), forest.feature, forest.threshold, forest.right)
    _within(forest.roots, 0, nodes)
    _within(np.array([forest.first]), 1, np.inf)
    _within(forest.feature, -1, features)
    _within(forest.right[leaf], 0, classes)
    _within(forest.right[~leaf], np.flatnonzero(~leaf) + 1, nodes)  # every path leads on, and so ends
    _within(np.array([forest.classes]), classes, classes + 1)


def _shaped(shape: tuple[int, ...], *arrays: Array) -> None:
    if any(array.shape != shape for array in arrays) or 0 in shape[1:]:
        raise ValueError(f"an array is not of the shape {shape}")


def _within(values: Array, low: float | Array, high: float | Array) -> None:
    if not ((low <= values) & (values < high)).all():
        raise ValueError("an index is out of range")
