"""The process model, from labelled faults: fitted, then calibrated on rows that each part did not see."""

from dataclasses import dataclass, replace

import numpy as np

from offnormal.core.run import Array, spans
from offnormal.method.baseline import Residuals
from offnormal.method.findings import DISAGREES
from offnormal.method.likelihoods import Fits, Likelihoods
from offnormal.method.linear import views
from offnormal.method.process import Opinions, ProcessModel
from offnormal.method.voters import Forest, Network, signals
from offnormal.train.baseline import FittedBaseline
from offnormal.train.history import History
from offnormal.train.likelihoods import fit_likelihoods
from offnormal.train.relations import FOLDS, in_folds
from offnormal.train.settings import FitSettings
from offnormal.train.voters import fit_forest, fit_network

WEIGHT = 0.5  # of the likelihoods beside the trees: rows are not as independent as they assume
SHOWS = 0.05  # share of a class's rows in which a sensor must look failed, for the class to account for that
MOVED = 4.0  # standard deviations by which a class must move a channel, to account for its disagreeing
ALIKE = 0.3  # share of held-out rows; twins lose half
GATE = 0.5  # of the score that 95% of a class's rows pass
PATIENCE, MOST_PATIENT = 5, 200  # rows that a class waits inside the limits, beyond any healthy stretch taken for it
KNOWN = np.array([5.1, -3.9, -4.9, -1.0, -2.7])  # fitted once on simulated plants, one fault in nine being new


@dataclass(frozen=True)
class FittedProcess:
    """A process model, and what it made of held-out rows."""

    model: ProcessModel
    rows: Array  # their places in the history
    fresh: Array
    scores: Array
    opinions: Opinions
    curve: list[dict[str, float]]


def fit_process(history: History, healthy: FittedBaseline, suspect: Array, settings: FitSettings) -> FittedProcess:
    """`suspect` (rows, channels) is what the sensor model makes of the history."""
    baseline, label, fresh = healthy.baseline, history.label, history.fresh
    scaled = baseline.scaled(history.values)
    residuals = baseline.residuals(baseline.start(), scaled, np.isnan(scaled), fresh)
    trusted = np.flatnonzero(label == 0)[healthy.trusted]
    again = Residuals(*(one[trusted] for one in residuals))
    for whole, held_out in zip(residuals[1:3], healthy.held_out[1:3], strict=True):
        whole[trusted] = held_out  # new healthy rows will fit less well than those that the baseline saw
    scores = baseline.score(baseline.start(), Residuals(*residuals), fresh)
    learned = _showing(history, scores, baseline.calm)
    learned[trusted] = True
    fold = np.full(len(label), -1)
    classes = range(len(history.labels))
    for k in classes:
        fold[learned & (label == k)] = in_folds(int((learned & (label == k)).sum()), rounds=2)

    moved = (np.abs(scaled) > MOVED) | (np.abs(residuals.level) > MOVED)
    shown_by = np.maximum(suspect, moved * np.int8(DISAGREES))
    shows = np.array([_often(shown_by[learned & (label == k)]) * (k > 0) for k in classes], np.int8)
    likelihoods = fit_likelihoods(views(residuals.filled, fresh)[learned], label[learned], fold[learned], shows)
    shown = (np.isfinite(baseline.level_limits[0]) & ~healthy.wandering).astype(np.float32)
    # Healthy rows are shown twice, since new ones fit the baseline anywhere between held-out rows and its own.
    seen = np.concatenate([signals(residuals, shown), signals(again, shown)])
    twice = np.concatenate([np.arange(len(label)), trusted])
    breaks = np.concatenate([fresh, fresh[trusted] | (np.diff(trusted, prepend=-2) > 1)])
    voter: Forest | Network
    curve: list[dict[str, float]]
    if settings.process_model == "default":
        (voter, votes), curve = fit_forest(seen, breaks, label[twice], fold[twice], settings.seed), []
    else:
        name, training = settings.process_model, settings.training
        voter, votes, curve = fit_network(name, seen, breaks, label[twice], fold[twice], training)

    fits = _held_out(likelihoods, scaled, suspect, fresh, fold.clip(0))
    handicaps = _handicaps(fits.likelihood[trusted])
    final = replace(likelihoods[-1], heights=likelihoods[-1].heights + handicaps)
    # A network that was asked for names the class alone: which class the likelihoods prefer does not count.
    weight, known = (WEIGHT, KNOWN) if isinstance(voter, Forest) else (0.0, KNOWN * [1, 1, 0, 1, 1])
    gates = [min(1.0, GATE * np.quantile(scores[learned & (label == k)], 0.05)) if k else 1.0 for k in classes]
    limits = (np.array(gates), np.zeros(len(gates)), _alike(fits.likelihood[learned], label[learned]))
    model = ProcessModel(history.labels[1:], final, voter, shown, weight, *limits, known)

    rows = np.flatnonzero(~np.isnan(votes[: len(label), 0]) & (learned | (label > 0)))
    starts = np.diff(np.cumsum(fresh)[rows], prepend=0) > 0
    fits = Fits(fits.likelihood[rows] + handicaps, fits.misfit[rows], fits.excused[rows])
    opinions = model.decide(model.start(), votes[rows], fits, starts)
    mistaken = [max((b - a for a, b in spans((label[rows] == 0) & (opinions.best == k))), default=0) for k in classes]
    patience = np.minimum(PATIENCE + np.array(mistaken), MOST_PATIENT)
    return FittedProcess(replace(model, patience=patience), rows, starts, scores[rows], opinions, curve)


def _often(suspicion: Array) -> Array:
    """The worst suspicion of each channel in a share SHOWS of the rows."""
    return np.quantile(suspicion, 1 - SHOWS, axis=0, method="lower")


def _showing(history: History, scores: Array, calm: float) -> Array:
    """The faulty rows, less those at the start of each episode in which nothing shows yet."""
    rows = history.label > 0
    for k in range(1, len(history.labels)):
        for start, stop in history.stretches(history.label == k):
            over = np.flatnonzero(scores[start:stop] > 1)
            if len(over) and over[0] < 0.8 * (stop - start):
                quiet = np.flatnonzero(scores[start : start + over[0]] <= calm)
                rows[start : start + quiet.max(initial=0)] = False
    return rows


def _held_out(likelihoods: list[Likelihoods], scaled: Array, suspect: Array, fresh: Array, fold: Array) -> Fits:
    """One pass through the history, which each block makes with the models that did not see it."""
    state = likelihoods[FOLDS].start()
    blocks = np.split(np.arange(len(fold)), np.flatnonzero(np.diff(fold)) + 1)
    parts = [likelihoods[fold[at[0]]].advance(state, scaled[at], suspect[at], fresh[at]) for at in blocks]
    return Fits(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def _alike(likelihood: Array, label: Array) -> Array:
    """Faults that each often find the other's rows likelier. The trees cannot say: they also recognise a run."""
    own = [likelihood[label == k] for k in range(likelihood.shape[1])]
    lost = np.array([(rows >= rows[:, [k]]).mean(axis=0) for k, rows in enumerate(own)])
    lost[0, 1:] = 0
    return np.minimum(lost, lost.T) > ALIKE


def _handicaps(likelihood: Array) -> Array:
    """What to add to each class so that health wins on healthy rows: a class that leans on it has seen more data."""
    gain = likelihood - likelihood[:, :1]
    return np.minimum(0.0, -np.median(gain, axis=0) - 0.5 * gain.clip(-10).std(axis=0))
