"""The manifest of a format 1 model file, as format 2 would have held it, and so as today's parts.

Its ridge weights become the Gaussian, or its sensors' panels where it has no baseline. Its trees, likelihoods and
graphs carry over with their features. The limits of the level and of a flat line are its own. It had none of the other
statistics, which get cautious limits or stay off.
"""

from dataclasses import replace
from types import SimpleNamespace as Part
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from offnormal.core.formula import Formula
from offnormal.core.run import Array, Schema
from offnormal.core.summary import Summary
from offnormal.method.condition.cycle import Cycle
from offnormal.method.condition.running import RunCondition
from offnormal.method.condition.scaling import FINEST
from offnormal.method.diagnoser import Diagnoser
from offnormal.method.graph import Graph
from offnormal.method.learn.sight import as_summary
from offnormal.method.name.failures import KINDS, LEARNED
from offnormal.method.name.features import SIGNALS, Features
from offnormal.method.name.forest import Forest
from offnormal.method.name.likelihoods import Likelihoods
from offnormal.method.name.network import NetworkVoter
from offnormal.method.name.waveform import SensorNetwork
from offnormal.method.predict.gaussian import Gaussian, from_covariance, stacked
from offnormal.store.format_2 import EXCURSION, FLAT_LINE, LEVEL, ROUGHNESS, STATISTICS, STEP, converted

Old = dict[str, Any]
AGEING = 1.5  # standard deviations by which a sensor of an array might slowly leave the others
TIME_CONSTANT = 24.0  # rows, where it had no sensor model
OLD_SIGNALS, SPANS = 4, (3.0, 12.0)  # of its trees: today's first four, over these rows


def migrate(old: Old) -> Diagnoser:
    """It keeps its fingerprint, so that an asset goes on with its open event."""
    schema, summary = (
        TypeAdapter(Schema).validate_python(old["schema"]),
        TypeAdapter(Summary).validate_python(old["summary"]),
    )
    detector, network = _detector(old, schema), (old["sensors"] or {}).get("network")
    if network := network if network and network["whole_array"] else None:  # the other kind only renamed a failure
        parts = (network["window"], tuple(network["kinds"]), network["mean"], network["scale"], network["limit"])
        network = SensorNetwork(Graph(network["graph"]["onnx"]), *parts)
    smallest = np.median(detector.limits.limit[:, LEVEL], axis=0) * detector.predictor.scaling.scale
    return converted(
        Part(
            schema=schema,
            watch=old["watch"],
            condition=old["condition"] and _condition(schema, **old["condition"]),
            quorum=(int(detector.roles.judged.sum()) + 1) // 2,
            detector=detector,
            classifier=old["process"] and _classifier(old["process"], old["baseline"], detector),
            network=network,
            probe=old["probe"],
            reading=old["reading"],
            summary=replace(
                summary, detectable=as_summary(schema.channels, smallest), time_constant=detector.rules.pace
            ),
            fingerprint=old["fingerprint"],
        )
    )


def _condition(schema: Schema, channel: int, comparison: str, value: float, settle: int) -> RunCondition:
    sign = "==" if comparison == "=" else comparison
    return RunCondition(Formula(f"{schema.channels[channel]} {sign} {value:g}", (channel, float(value), sign)), settle)


def _detector(old: Old, schema: Schema) -> Part:
    baseline, sensors, count = old["baseline"], old["sensors"], len(schema.channels)
    habits = {name: np.array(values) for name, values in sensors["habits"].items()} if sensors else {}
    mean, scale = (np.array((baseline or habits)[name], float) for name in ("mean", "scale"))
    judged = ~np.isin(schema.channels, schema.inputs)
    time_constant = float(sensors["pace"]) if sensors else TIME_CONSTANT
    if baseline:
        singles = [_ridge(baseline, m) for m in range(len(baseline["level_limits"]))]
        singles = singles[:1] * (len(singles) > 1) + singles  # mode 0 is for rows outside every mode, and it knew none
    else:
        singles = [_panels(sensors["levels"], (np.array([habits["lowest"], habits["highest"]]) - mean) / scale)]
    linear, k = stacked(singles), len(singles)
    modes = Part(
        centre=linear.mean[:, None].copy(),
        scale=np.ones((k, count)),
        reach=np.full((k, count), np.inf),
        quorum=np.full(k, 2.0),
        pooled=linear.spread.mean(axis=0) + 0.02,
        settle=0.0,
    )
    linear = replace(linear, mean=0 * linear.mean, extent=linear.extent - linear.mean[:, None])

    shape, spread = (k, STATISTICS, count), linear.spread
    rails = np.array([habits["lowest"], habits["highest"]]) if sensors else np.full((2, count), np.nan)
    limits = Part(limit=np.full(shape, np.inf), usual=np.zeros(shape), direction=np.zeros(count), rails=rails)
    limit, sensor = limits.limit, judged & (habits["judged"] > 0) if sensors else judged & False
    if baseline:
        limit[:, LEVEL] = baseline["level_limits"][(np.arange(k) - (k > 1)).clip(0)] * spread
        limit[:, LEVEL] += np.minimum(spread, 0.1)  # it knew no error of reconstruction
        limit[:, STEP], limits.usual[:, ROUGHNESS], limit[:, ROUGHNESS] = (
            2 * limit[:, LEVEL] + 4 * spread,
            spread,
            2 * spread,
        )
    else:
        limit[:, LEVEL], limit[:, EXCURSION] = np.hypot(2.0, 6 * spread), 50.0
        limit[:, STEP], limit[:, ROUGHNESS] = np.maximum(habits["jump"], 1.0) + 4 * spread, habits["rough"] + 2 * spread
    if sensors:
        limit[:, FLAT_LINE] = np.where(sensor, habits["rest"], np.inf)
    limit[:, :, ~(judged if baseline else sensor)] = np.inf

    valid = np.array([[-np.inf], [np.inf]]) * np.ones(count)
    scaling = Part(
        mean=mean, scale=scale, angle=np.zeros(count, bool), valid=valid, step=spread[0], grain=_grain(habits)
    )
    predictor = Part(
        scaling=scaling,
        cycle=Cycle.none(),
        modes=modes,
        linear=linear,
        jitter=np.zeros((k, 1, count)),
        levels=np.zeros((1, count)),
        inputs=~judged,
        caution=2.5,
    )
    suspects = 1 if baseline else max((int(sensor.sum()) - 1) // 2, 1)
    roles = Part(judged=judged, sensor=sensor, urgent=np.full(count, np.nan), suspects=suspects, process=bool(baseline))
    rules = Part(**old["alarm"] | {"pace": time_constant})
    return Part(predictor=predictor, limits=limits, roles=roles, rules=rules, ageing=0.0 if baseline else AGEING)


def _grain(habits: dict[str, Array]) -> float:
    """The last decimal place of the only readings that it holds."""
    ends = np.array([habits.get("lowest", [FINEST]), habits.get("highest", [FINEST])])
    return next(
        (grain for grain in (1.0, 0.1, 0.01, 0.001) if np.allclose(ends / grain, np.rint(ends / grain), 0, 1e-3)),
        FINEST,
    )


def _ridge(baseline: Old, mode: int) -> Gaussian:
    """A row of its weights, times that row's own weight, is a column of a precision matrix, though no symmetric one."""
    weights = baseline["level_weights"][mode].astype(float)
    own = weights.diagonal()
    precision, alone = weights * own[:, None], np.count_nonzero(weights, axis=1) == 1
    mean = np.linalg.lstsq(weights, baseline["level_offsets"][mode].astype(float), rcond=1e-6)[0]
    for j in np.flatnonzero(alone):  # it was not predicted, but others lean on it
        column = np.where(alone, 0.0, precision[:, j])
        precision[j] += column
        precision[j, j] += (column**2 / precision.diagonal()).sum()
    extent = baseline["reach"].astype(float).clip(-1e3, 1e3)
    arrays = (mean, precision.T.astype(np.float32), 1.0 * ~alone, 1 / precision.diagonal(), 1 / own, extent)
    return Gaussian(np.ones(1), *(np.ascontiguousarray(array[None]) for array in arrays))


def _panels(panels: Old, extent: Array) -> Gaussian:
    """The Gaussian of greatest entropy that agrees with every panel, by iterative proportional scaling."""
    members, count = panels["members"], len(panels["members"])
    covariance = np.eye(count)
    for _ in range(10 if count <= 100 else 2):
        for channel in np.flatnonzero(members[:, 0] >= 0):
            seats = np.append(members[channel] >= 0, True)
            places = np.append(members[channel], channel)[seats]
            wanted = np.linalg.inv(panels["precision"][channel])[np.ix_(seats, seats)]
            wanted[-1, -1] += 0.005  # the ridge that its members have
            through = np.linalg.solve(covariance[np.ix_(places, places)], covariance[places]).T
            covariance += through @ (wanted - covariance[np.ix_(places, places)]) @ through.T
    linear = from_covariance(np.ones(1), np.zeros(count), covariance, extent)
    return replace(linear, spread=np.sqrt(linear.variance + panels["excess"][:, -1]))


def _classifier(process: Old, baseline: Old, detector: Part) -> Part:
    spread, classes, voter, old = (
        detector.predictor.linear.spread,
        len(process["gates"]),
        process["voter"],
        process["likelihoods"],
    )
    count = spread.shape[1]
    # Its jitter was the size of an autoregression's residual. The residual's step is 1 to 1.4 times that.
    usual = 1 / np.abs(baseline["jitter_weights"][:, :, -count:].diagonal(axis1=1, axis2=2))
    usual = usual[(np.arange(len(spread)) - (len(spread) > 1)).clip(0)] / spread
    rough = usual * (1 + 0.41 * np.minimum(usual / 0.8, 1))
    features = Features(
        np.array(SPANS),
        process["shown"].astype(float),
        rough.astype(float),
        TIME_CONSTANT,
        TIME_CONSTANT,
        by_mode=False,
    )
    if "graph" in voter:
        voter = NetworkVoter(Graph(voter["graph"]["onnx"]), voter["window"], 2 * count)
    else:
        span, place = np.divmod(voter["feature"], OLD_SIGNALS * count)
        feature = np.where(voter["feature"] < 0, -1, span * SIGNALS * count + place).astype(np.int32)
        voter = Forest(voter["roots"], feature, voter["threshold"], voter["right"], voter["classes"])
    patience = np.where(process["gates"] < 1, process["patience"] + detector.rules.on_delay, np.inf)
    shows = np.zeros((classes, count, len(KINDS)), bool)
    shows[:, :, 1 : 1 + len(LEARNED)] = old["shows"][:, :, None] > 0
    shows[:, :, np.isin(KINDS, ("dead", "stuck", "saturation", "dropouts"))] = old["shows"][:, :, None] > 2
    likelihoods = Likelihoods(old["weights"], old["offsets"], old["heights"].astype(float), old["news"].astype(float))
    return Part(
        classes=tuple(process["classes"]),
        features=features,
        voter=voter,
        likelihoods=likelihoods,
        filter=Part(patience=patience),
        shows=shows,
        occurrences=(),
    )
