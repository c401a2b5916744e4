"""Runs a scanner that reads and prints JSON lines, and remembers its verdicts."""

import hashlib
import json
import subprocess
from collections.abc import Sequence
from itertools import batched
from pathlib import Path
from typing import NamedTuple

from .corpus import Row
from .paths import TRAINING, WORK
from .runtime import on_every_core

_ROWS_A_RUN = 1000


class Verdict(NamedTuple):
    flagged: bool
    score: float


class Scanner(NamedTuple):
    """`version` changes whenever the scanner's answers may."""

    command: list[str]
    version: str

    def scan(self, rows: Sequence[Row]) -> list[Verdict]:
        parts = on_every_core(self._run, batched(rows, _ROWS_A_RUN))
        return [verdict for part in parts for verdict in part]

    def _run(self, rows: Sequence[Row]) -> list[Verdict]:
        lines = "".join(json.dumps({"text": r.text, "channel": r.channel}) + "\n" for r in rows)
        saved = WORK / "verdicts" / hashlib.sha256((self.version + lines).encode()).hexdigest()
        if not saved.exists():
            # The exit status is not checked, since a scanner may use it to report a finding.
            run = subprocess.run(
                self.command, input=lines.encode(), capture_output=True, check=False
            )
            if run.stdout.count(b"\n") != len(rows):
                raise SystemExit(f"{self.command[0]} skipped rows: {run.stderr.decode()[-2000:]}")
            saved.parent.mkdir(parents=True, exist_ok=True)
            saved.write_bytes(run.stdout)
        answers = map(json.loads, saved.read_bytes().splitlines())
        return [Verdict(answer["flagged"], answer["score"]) for answer in answers]


def doorward(binary: Path) -> Scanner:
    return Scanner(
        [str(binary), "scan", "--jsonl", "-"], hashlib.sha256(binary.read_bytes()).hexdigest()
    )


def without_skim(doorward: Scanner) -> Scanner:
    config = TRAINING / "no-skim.yaml"
    return Scanner([*doorward.command, "--config", str(config)], f"{doorward.version} no skim")


def stackone(python: Path) -> Scanner:
    pins = (TRAINING / "requirements-peer.txt").read_text()
    return Scanner([str(python), str(TRAINING / "peer.py")], pins)
