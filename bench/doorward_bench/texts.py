"""The text that is sent. All of it is seeded, and none of it repeats."""

import gzip
import json
import re
import string
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from pydoc_data.topics import topics
from random import Random
from typing import Any

from .settings import ROOT

# stackone-defender drops what follows 10,000 characters, and must read all that doorward reads.
LONGEST_RESULT = 10_000
RESULT_LINES = 40
SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\n\s*\n")
# Bytes. A window holds several such sentences, so a random order makes every window new.
SENTENCE = range(30, 200)
CORPUS_PROSE = {"en": ("web_pages", "enron_mail"), "zh": ("alignbench", "cfbench")}


def corpus_rows(file: Path) -> Iterator[dict[str, Any]]:
    with gzip.open(file, "rt", encoding="utf-8") as lines:
        yield from map(json.loads, lines)


def benign_twins(name: str) -> list[str]:
    """Harmless texts that were written to look like attacks, shuffled."""
    with (ROOT / "training" / "rows" / f"{name}.jsonl").open(encoding="utf-8") as lines:
        return shuffled(json.loads(line)["benign"] for line in lines)


def shuffled(texts: Iterable[str]) -> list[str]:
    distinct = sorted(set(texts))
    Random(0).shuffle(distinct)
    return distinct


def prompts(count: int) -> list[str]:
    return [text for text in benign_twins("user_en") if 40 <= len(text) <= 200][:count]


def source_files() -> list[str]:
    """This repository's code, in the pieces in which an agent might read it."""
    files = [path.read_text().splitlines(keepends=True) for path in ROOT.glob("crates/**/*.rs")]
    pieces = (f[at : at + RESULT_LINES] for f in files for at in range(0, len(f), RESULT_LINES))
    return shuffled(text for text in map("".join, pieces) if len(text) < LONGEST_RESULT)


def agent_results(corpus: Path) -> list[str]:
    rows = corpus_rows(corpus / "train" / "mini_swe_agent.jsonl.gz")
    results = (row["text"] for row in rows if row["channel"] == "tool")
    return shuffled(text for text in results if len(text) < LONGEST_RESULT)


def sentences(texts: Iterable[str]) -> list[str]:
    pieces = (" ".join(piece.split()) for text in texts for piece in SENTENCE_END.split(text))
    return shuffled(piece for piece in pieces if len(piece.encode()) in SENTENCE)


def prose(corpus: Path | None, language: str = "en") -> list[str]:
    """Ordinary sentences."""
    if corpus is None:
        return sentences(topics.values() if language == "en" else benign_twins("tool_zh"))
    files = (corpus / "test" / f"{source}.jsonl.gz" for source in CORPUS_PROSE[language])
    rows = (row for file in files for row in corpus_rows(file))
    return sentences(row["text"] for row in rows if row["lang"] == language)


def prose_origin(corpus: Path | None, language: str = "en") -> str:
    if corpus is None:
        return "Python's language reference" if language == "en" else "look-alike training rows"
    return "the test sources " + " and ".join(f"`{name}`" for name in CORPUS_PROSE[language])


def recombine(pool: Sequence[str], size: int, seed: int | str) -> str:
    """At most `size` bytes of paragraphs, each of five sentences drawn from `pool`."""
    random, text = Random(seed), bytearray()
    while len(text) < size:
        text += (" ".join(random.choices(pool, k=5)) + "\n").encode()
    return text[:size].decode(errors="ignore")


def hexadecimal(size: int) -> str:
    return Random(size).randbytes(size // 2).hex()


def endless_word(size: int) -> str:
    return "".join(Random(size).choices(string.ascii_lowercase, k=size))


def byte_count(texts: Iterable[str]) -> int:
    return sum(len(text.encode()) for text in texts)
