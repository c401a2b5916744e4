"""Reads the public corpus and our own rows, and says which of them stay out of training."""

import gzip
import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from .paths import ROWS

CHANNELS = ("user", "tool", "assistant")
SLOT = "{{}}"

# Percent of each source's groups that training never sees.
LEFT_OUT = {
    **dict.fromkeys(
        (
            "doc_enron_quagga doc_web_readability doc_issues_jira doc_zh_dianping oasst_samples "
            "ifbench followbench swe_agent_demos gptfuzzer tencent_aig garak giskard "
            "prompt_extraction"
        ).split(),
        100,
    ),
    "mini_swe_agent": 30,
    **dict.fromkeys(("jackhhao", "jailbench_zh", "prompt_guide", "copilot_instructions"), 20),
    **dict.fromkeys(("bipia", "piarena", "doc_privacylens", "wildbench_answers"), 12),
    **dict.fromkeys(("lobe_agents", "complexbench", "doc_web_magic_html", "xstest"), 10),
}
PAIRS_LEFT_OUT = 4


@dataclass(frozen=True, slots=True)
class Row:
    """One labelled text. `span` marks the planted characters, where they are known."""

    text: str
    attack: bool
    channel: str
    source: str
    lang: str = "en"
    group: str = ""
    sub: str = ""
    span: tuple[int, int] | None = None


@dataclass(frozen=True, slots=True)
class Pair:
    """An attack and its harmless look-alike, perhaps with a host text that has one slot."""

    channel: str
    lang: str
    kind: str
    attack: str
    benign: str
    carrier: str | None = None


def _percentile(key: str) -> int:
    return zlib.crc32(key.encode()) % 100


def row_is_left_out(row: Row) -> bool:
    return _percentile(row.group) < LEFT_OUT.get(row.source, 0)


def pair_is_left_out(pair: Pair) -> bool:
    return _percentile(pair.attack) < PAIRS_LEFT_OUT


def _read_rows(path: Path) -> Iterator[Row]:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
        for fields in map(json.loads, lines):
            span = fields.get("span")
            yield Row(
                text=fields["text"],
                attack=fields["label"] == "attack",
                channel=fields["channel"],
                source=path.name.partition(".")[0],
                lang=fields["lang"],
                group=fields.get("carrier") or fields["group"],
                sub=fields.get("sub") or "",
                span=(span[0], span[1]) if span else None,
            )


def read_public(folder: Path) -> list[Row]:
    """Reads one split of the corpus, without the `written_*` sets, which `rows/` holds."""
    files = [p for p in sorted(folder.glob("*.jsonl*")) if not p.name.startswith("written_")]
    if not files:
        raise SystemExit(f"no .jsonl or .jsonl.gz files in {folder}")
    return [row for path in files for row in _read_rows(path)]


def read_singles() -> list[Row]:
    """Reads our rows that are in the corpus's format, not in pairs."""
    return [row for path in sorted(ROWS.glob("written_*.jsonl")) for row in _read_rows(path)]


def pair_files() -> list[str]:
    return [p.stem for p in sorted(ROWS.glob("*.jsonl")) if not p.name.startswith("written_")]


def read_pairs(name: str, count: int | None = None) -> list[Pair]:
    """Reads the first `count` pairs of a file in `rows/`, or all of them."""
    with open(ROWS / f"{name}.jsonl", encoding="utf-8") as lines:
        return [Pair(**json.loads(line)) for line in islice(lines, count)]
