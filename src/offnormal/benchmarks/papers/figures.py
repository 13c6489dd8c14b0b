"""The kinds of figure that both papers print. Each takes its panels by name."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

_COLOURS = [colormaps["tab20"](index) for index in (*range(0, 20, 2), *range(1, 20, 2))]
_WIDTH = 10.7  # inches: the page's column at 100 dots an inch


def _panels(names: Sequence[str], across: int, shape: float = 1.0) -> tuple[Figure, list[Axes]]:
    """A titled panel for each name, `across` to a full row. `shape` is a panel's height over its width."""
    down, columns = -(-len(names) // across), min(across, len(names))
    width = _WIDTH * min(1, (columns + 0.4) / across)  # the 0.4 leaves room for a legend
    figure = Figure((width, down * shape * _WIDTH / across + 0.3), layout="constrained")
    return figure, [figure.add_subplot(down, columns, at, title=name) for at, name in enumerate(names, 1)]


def lines(panels: Mapping[str, Mapping[str, Sequence[float]]], x: str, y: str, across: int = 2) -> Figure:
    """Named series, counted from 1. A name has one colour in all panels."""
    figure, axes = _panels(list(panels), across, 0.7)
    names = list(dict.fromkeys(name for series in panels.values() for name in series))
    colours = {name: _COLOURS[index % len(_COLOURS)] for index, name in enumerate(names)}
    for axis, series in zip(axes, panels.values(), strict=True):
        for name, values in series.items():
            marker = "o" if len(values) == 1 else ""
            axis.plot(np.arange(len(values)) + 1, values, color=colours[name], linewidth=1.1, marker=marker)
    figure.legend([Line2D([], [], color=colours[name]) for name in names], names, loc="outside right upper")
    figure.supxlabel(x)
    figure.supylabel(y)
    return figure


def bars(series: Mapping[str, Sequence[float]], groups: Sequence[str], y: str) -> Figure:
    """For each group, a bar of each series."""
    figure, (axis,) = _panels([""], 1, 0.3)
    width = 0.8 / len(series)
    for index, (name, values) in enumerate(series.items()):
        places = np.arange(len(groups)) - 0.4 + width * (index + 0.5)
        axis.bar(places, values, width, label=name, color=_COLOURS[index % len(_COLOURS)])
    axis.set(xticks=range(len(groups)), xticklabels=groups, ylabel=y, ylim=(0, 100))
    figure.legend(loc="outside right upper")
    return figure


def confusions(panels: Mapping[str, Sequence[Sequence[int]]], classes: Sequence[str]) -> Figure:
    """The percentage of each true class that was given each answer."""
    figure, axes = _panels(list(panels), 2 if len(classes) > 7 else 3 if len(classes) > 2 else 5, 0.95)
    for axis, matrix in zip(axes, panels.values(), strict=True):
        counts = np.array(matrix)
        answers = [*classes, "other"] if counts[:, -1].any() else classes
        percent = 100 * counts[:, : len(answers)] / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        _heat(axis, percent, answers, classes, np.where(percent >= 0.5, np.char.mod("%.0f", percent), ""), (0, 100))
        axis.tick_params(axis="x", labelrotation=90 * (max(map(len, answers)) > 2))
    figure.supxlabel("Answer")
    figure.supylabel("Truth")
    return figure


def surfaces(panels: Mapping[str, Mapping[int, Sequence[float | None]]], columns: Sequence[int], x: str) -> Figure:
    """A value for each row and column, on one colour scale."""
    figure, axes = _panels(list(panels), 3, 0.8)
    grids = [np.array(list(rows.values()), dtype=float) for rows in panels.values()]
    known = np.concatenate([values[np.isfinite(values)] for values in grids])
    for axis, rows, values in zip(axes, panels.values(), grids, strict=True):
        texts = np.where(np.isfinite(values), np.char.mod("%.1f", values), "")
        _heat(axis, values, list(map(str, columns)), list(map(str, rows)), texts, (known.min() - 0.1, known.max()))
    figure.supxlabel(x)
    return figure


def _heat(
    axis: Axes, values: Any, columns: Sequence[str], rows: Sequence[str], texts: Any, limits: tuple[float, float]
) -> None:
    axis.imshow(values, cmap="Blues", vmin=limits[0], vmax=limits[1], aspect="auto")
    axis.set(xticks=range(len(columns)), xticklabels=columns, yticks=range(len(rows)), yticklabels=rows)
    for row, column in np.argwhere(texts != ""):
        colour = "white" if values[row, column] > np.mean(limits) else "black"
        axis.text(column, row, texts[row, column], ha="center", va="center", color=colour, size=7, in_layout=False)


def embeddings(panels: Mapping[str, Mapping[str, Any]], classes: Sequence[str]) -> Figure:
    """t-SNE points, coloured by their true class."""
    figure, axes = _panels(list(panels), 2 if len(panels) < 3 else 4, 0.85)
    for axis, embedded in zip(axes, panels.values(), strict=True):
        x, y = np.transpose(embedded["points"])
        axis.scatter(x, y, s=9, c=[_COLOURS[one] for one in embedded["classes"]])
        axis.set(xticks=[], yticks=[])
    marks = [Line2D([], [], color=colour, marker="o", linestyle="") for colour in _COLOURS[: len(classes)]]
    figure.legend(marks, classes, loc="outside right upper")
    return figure


def shares(channels: Mapping[str, Sequence[float]], classes: Sequence[str]) -> Figure:
    """Each channel's share in each class, in percent. A channel that never has a twentieth is left out."""
    shown = {name: values for name, values in channels.items() if max(values) >= 0.05} or channels
    figure, (axis,) = _panels([""], 1, 0.12 + 0.018 * len(classes))
    percent = 100 * np.transpose(list(shown.values()))
    _heat(axis, percent, list(shown), classes, np.where(percent >= 5, np.char.mod("%.0f", percent), ""), (0, 100))
    axis.tick_params(axis="x", labelrotation=90 * (len(shown) > 12))
    return figure
