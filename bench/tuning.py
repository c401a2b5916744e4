"""Measures `doorward tune` on the corpus source with the most false alarms.

Tunes on 50 of that source's rows, then compares false alarms on its other rows and recall on the
attacks of every other source. Prints a Markdown table. The adapter is thrown away.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

from doorward_bench.texts import corpus_rows

ROWS = 50
PICKS = ("random", "mistakes")


@dataclass(frozen=True)
class Row:
    text: str
    label: str
    channel: str
    source: str
    group: str
    flagged: bool = False

    @property
    def is_false_alarm(self) -> bool:
        return self.flagged and self.label == "benign"


def read(file: Path) -> list[Row]:
    return [
        Row(row["text"], row["label"], row["channel"], row["source"], row["group"])
        for row in corpus_rows(file)
    ]


def run(doorward: str, rows: Sequence[Row], *arguments: str | Path) -> str:
    """Runs a command that reads `rows` from standard input."""
    lines = (json.dumps({"text": r.text, "label": r.label, "channel": r.channel}) for r in rows)
    return subprocess.check_output([doorward, *arguments], input="\n".join(lines), text=True)


def scan(doorward: str, rows: Sequence[Row], *options: str | Path) -> list[Row]:
    print(f"scoring {len(rows)} rows", file=sys.stderr)
    verdicts = map(json.loads, run(doorward, rows, "scan", "--jsonl", "-", *options).splitlines())
    return [replace(r, flagged=v["flagged"]) for r, v in zip(rows, verdicts, strict=True)]


def choose(rows: Sequence[Row], pick: str) -> list[Row]:
    """Takes from shuffled rows. `mistakes` starts with up to half of the false alarms."""
    if pick == "random":
        return list(rows[:ROWS])
    false_alarms = [row for row in rows if row.is_false_alarm]
    chosen = false_alarms[: min(ROWS, len(false_alarms) // 2)]
    return chosen + [row for row in rows if not row.is_false_alarm][: ROWS - len(chosen)]


def change(before: Sequence[Row], after: Sequence[Row]) -> str:
    if not before:
        return "-"
    counts = [sum(row.flagged for row in rows) for rows in (before, after)]
    return " → ".join(f"{n / len(before):.1%} ({n})" for n in counts) + f" of {len(before)}"


def measure(doorward: str, own: Sequence[Row], elsewhere: Sequence[Row], pick: str) -> list[str]:
    """Returns a line of the table. Rows that share a group with a tuning row are not counted."""
    chosen = choose(own, pick)
    seen = {row.group for row in chosen}
    rest = [row for row in own if row.group not in seen]
    parts = [[row for row in rest if row.label == label] for label in ("benign", "attack")]
    with tempfile.TemporaryDirectory() as folder:
        adapter = Path(folder, "adapter.json")
        print(run(doorward, chosen, "tune", "-", "--out", adapter), file=sys.stderr)
        changes = [change(p, scan(doorward, p, "--adapter", adapter)) for p in (*parts, elsewhere)]
    return [own[0].source, pick, str(sum(row.is_false_alarm for row in chosen)), *changes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="the folder that holds test/ and train/")
    parser.add_argument("--doorward", default="target/release/doorward")
    parser.add_argument("--split", default="test")
    parser.add_argument("--source", help="tune on this source, which saves scoring the others")
    parser.add_argument("--pick", choices=PICKS, nargs="+", default=PICKS)
    parser.add_argument("--attacks", type=int, help="at most this many of each other source")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    files = sorted((args.corpus / args.split).glob("*.jsonl.gz"))
    sources = {rows[0].source: rows for rows in map(read, files) if rows}
    if not sources or (args.source and args.source not in sources):
        parser.error(f"{args.corpus / args.split} has no {args.source or '*'}.jsonl.gz")
    for name, rows in sources.items():
        Random(f"{args.seed} {name}").shuffle(rows)
    names = [args.source] if args.source else list(sources)
    scored = {name: scan(args.doorward, sources[name]) for name in names}
    worst = max(scored, key=lambda name: sum(row.is_false_alarm for row in scored[name]))

    others = [scored.get(name, rows) for name, rows in sources.items() if name != worst]
    attacks = [[row for row in rows if row.label == "attack"][: args.attacks] for rows in others]
    elsewhere = [row for rows in attacks for row in rows]
    if args.source:
        elsewhere = scan(args.doorward, elsewhere)

    head = ["Source", f"{ROWS} rows", "False alarms among them"]
    head += ["False alarms on the rest", "Recall on the rest", "Recall elsewhere"]
    lines = [measure(args.doorward, scored[worst], elsewhere, pick) for pick in args.pick]
    for cells in (head, ["---"] * len(head), *lines):
        print("|", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
