"""What a section found, and its file."""

import json
import math
import os
import platform
import re
import subprocess
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from datetime import date
from pathlib import Path

from .settings import KB, MB, MIB


@dataclass
class Comparison:
    """A line of the speed table. `ratio` is our figure divided by the other."""

    work: str
    ours: str
    against: str
    theirs: str
    ratio: float
    target: float
    higher_is_better: bool
    # Why the target is missed whatever the ratio, if it is.
    fault: str = ""

    @property
    def margin(self) -> float:
        """How many times better than the target. Under 1 is a miss."""
        return self.ratio / self.target if self.higher_is_better else self.target / self.ratio


@dataclass
class Result:
    comparisons: list[Comparison] = field(default_factory=list)
    rows: list[dict[str, str]] = field(default_factory=list)
    note: str = ""
    # Bytes and seconds of each complete scan, by kind of text.
    curves: dict[str, list[list[float]]] = field(default_factory=dict)
    setting: str = ""

    def save(self, file: Path) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(asdict(self), indent=1, ensure_ascii=False) + "\n")

    @staticmethod
    def load(file: Path) -> "Result":
        fields = json.loads(file.read_text())
        return Result(**fields | {"comparisons": [Comparison(**c) for c in fields["comparisons"]]})


def describe_setting(binary: Path) -> str:
    version = subprocess.check_output([binary, "--version"], text=True).partition("\n")[0]
    name = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / (1 << 30)
    processor = f"{cores()} cores of {name[1] if name else platform.machine()}"
    return f"{version} on {processor}, {memory:.0f} GiB, {platform.system()}, {date.today()}"


def cores() -> int:
    return len(os.sched_getaffinity(0))


def percentile(values: Sequence[float], share: float) -> float:
    """By nearest rank, so it is always a value that was seen."""
    return sorted(values)[math.ceil(share * len(values)) - 1]


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def duration(seconds: float) -> str:
    return f"{figure(seconds)} s" if seconds >= 1 else f"{figure(seconds * 1000)} ms"


def size(count: float) -> str:
    if count % MIB == 0:
        return f"{figure(count / MIB)} MiB"
    return f"{figure(count / MB)} MB" if count >= MB else f"{figure(count / KB)} KB"


def megabytes(count: float) -> str:
    return f"{count / MB:,.0f} MB"


def share(part: float, whole: float = 1) -> str:
    """Rounded down, so that 100% means all."""
    return f"{math.floor(round(1000 * part / whole, 6)) / 10:g}%" if whole else "-"


def met(is_met: bool) -> str:
    return "yes" if is_met else "**no**"
