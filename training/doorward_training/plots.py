"""The model card's plots."""

from collections.abc import Mapping, Sequence

from matplotlib import rcParams
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from . import metrics
from .corpus import Row
from .paths import DOCS
from .scanners import Verdict


def roc(rows: Sequence[Row], verdicts: Mapping[str, list[Verdict]]) -> None:
    """Draws each scanner's pooled ROC curve, with a dot at its default setting."""
    rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "doorward"})
    figure = Figure(figsize=(6.4, 4.2), layout="constrained")
    axes = figure.subplots()
    for name, found in verdicts.items():
        attacks = [v for row, v in zip(rows, found, strict=True) if row.attack]
        harmless = [v for row, v in zip(rows, found, strict=True) if not row.attack]
        scores = [v.score for v in attacks], [v.score for v in harmless]
        (line,) = axes.plot(*metrics.roc(*scores), label=f"{name} (AUC {metrics.auc(*scores):.3f})")
        point = [sum(v.flagged for v in part) / len(part) for part in (harmless, attacks)]
        axes.plot(*point, "o", color=line.get_color())
    axes.set(xscale="log", xlim=(0.001, 1), ylim=(0, 1), xlabel="False alarms", ylabel="Recall")
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    figure.savefig(DOCS / "model-card-roc.svg", metadata={"Date": None})
