"""Puts the saved results between the page's markers."""

import re
from collections.abc import Mapping, Sequence

from tabulate import tabulate

from .plot import draw
from .results import Comparison, Result, figure, met
from .sections import SECTIONS
from .settings import ROOT, Settings

MARKED = re.compile(r"(<!-- bench:(\w+) -->\n).*?(<!-- /bench -->)", re.DOTALL)


def table(rows: Sequence[Mapping[str, str]]) -> str:
    padded = tabulate(rows, headers="keys", tablefmt="github", disable_numparse=True)
    return re.sub(r"-{4,}", "---", re.sub(r" {2,}", " ", padded))


def speed_row(line: Comparison) -> dict[str, str]:
    return {
        "Work": line.work,
        "doorward": line.ours,
        "Against": line.against,
        "Its figure": line.theirs,
        "Ratio": figure(line.ratio),
        "Target": f"{'at least' if line.higher_is_better else 'at most'} {line.target:g}",
        "Met": f"{met(False)}: {line.fault}" if line.fault else met(line.margin >= 1),
    }


def block(result: Result) -> str:
    rows = [*result.rows, *map(speed_row, result.comparisons)]
    return f"{table(rows)}\n\n{result.note}".strip()


def hardware(results: Mapping[str, Result]) -> str:
    settings: dict[str, list[str]] = {}
    for name, result in results.items():
        settings.setdefault(result.setting, []).append(name)
    if len(settings) == 1:
        return f"Measured with {next(iter(settings))}."
    return "\n".join(f"- {', '.join(names)}: {setting}." for setting, names in settings.items())


def publish(settings: Settings) -> None:
    files = {section.name: settings.results / f"{section.name}.json" for section in SECTIONS}
    results = {name: Result.load(file) for name, file in files.items() if file.exists()}
    compared = [result for result in results.values() if result.comparisons]
    speed = Result(
        [line for result in compared for line in result.comparisons],
        note="\n".join(f"- {result.note}" for result in compared if result.note),
    )
    blocks = {name: block(result) for name, result in results.items()}
    blocks |= {"speed": block(speed), "hardware": hardware(results)}

    def fill(marked: re.Match[str]) -> str:
        return f"{marked[1]}\n{blocks.get(marked[2]) or 'Not measured.'}\n\n{marked[3]}"

    settings.page.write_text(MARKED.sub(fill, (ROOT / "docs" / "performance.md").read_text()))
    curves = results.get("scaling", Result()).curves
    draw(speed.comparisons, curves, settings.page.with_suffix(".svg"))
