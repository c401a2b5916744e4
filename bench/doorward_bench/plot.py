"""The page's picture: each ratio against its target, and time against size."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullFormatter

from .results import Comparison, figure

MET, MISSED = "#2a7f62", "#c2452d"


def margins(axes: Axes, lines: Sequence[Comparison]) -> None:
    places = range(len(lines))
    colours = [MET if line.margin >= 1 and not line.fault else MISSED for line in lines]
    bars = axes.barh(places, [line.margin - 1 for line in lines], 0.6, left=1, color=colours)
    axes.bar_label(bars, [f"{figure(line.margin)}×" for line in lines], padding=3)
    axes.set_yticks(places, [f"{line.work}\nagainst {line.against}" for line in lines])
    axes.invert_yaxis()
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xscale("log")
    extent = [1, *(line.margin for line in lines)]
    axes.set_xlim(min(extent) / 3, max(extent) * 3)
    axes.set_xlabel("Times better than the target")


def growth(axes: Axes, curves: Mapping[str, list[list[float]]]) -> None:
    for kind, points in curves.items():
        axes.loglog([p[0] for p in points], [p[1] for p in points], marker="o", label=kind)
    axes.set(xlabel="Size of one text (complete scans only)", ylabel="Seconds")
    if curves:
        axes.legend(frameon=False)


def draw(lines: Sequence[Comparison], curves: Mapping[str, list[list[float]]], file: Path) -> None:
    # Text stays text and ids are fixed, so that the file is small and changes only with the data.
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "bench", "font.size": 9})
    picture = Figure(figsize=(11, 4.6), layout="constrained")
    left, right = picture.add_subplot(1, 2, 1), picture.add_subplot(1, 2, 2)
    margins(left, lines)
    growth(right, curves)
    left.xaxis.set_major_formatter("{x:g}")
    right.xaxis.set_major_formatter(EngFormatter("B"))
    right.yaxis.set_major_formatter("{x:g}")
    for axes in (left, right):
        axes.spines[["top", "right"]].set_visible(False)
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.yaxis.set_minor_formatter(NullFormatter())
    picture.savefig(file, metadata={"Date": None})
