"""Cuts the pretrained encoder down to six layers and a lower-case vocabulary."""

import json
import math
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file, save
from tokenizers import Tokenizer, models, pre_tokenizers

from .corpus import Row
from .paths import BACKBONE, TOKENIZER, write_atomically
from .text import prepare
from .windows import UNKNOWN

PRETRAINED = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
LAYERS = 6
VOCABULARY = 68_000
# The pre-tokenizer replaces every space, so no typed text can match these pieces.
SPECIALS = ("<s >", "<pad >", "</s >", "<unk >")


def _tokenizer(pieces: Sequence[tuple[str, float]]) -> Tokenizer:
    tokenizer = Tokenizer(models.Unigram([(s, 0.0) for s in SPECIALS] + list(pieces), UNKNOWN))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    return tokenizer


def _lower_case(vocabulary: list[tuple[str, float]]) -> dict[str, tuple[float, int]]:
    """Maps each lower-case piece to its score and pretrained id.

    A word known only with capitals (names, German nouns) keeps its embedding in lower case.
    """
    pieces: dict[str, tuple[float, int]] = {}
    for index, (piece, score) in list(enumerate(vocabulary))[len(SPECIALS) :]:
        lower = piece.lower()
        if piece == "<mask>" or unicodedata.normalize("NFKC", lower) != lower:
            continue
        if piece == lower or lower not in pieces:
            pieces[lower] = (round(score, 3), index)
    return pieces


def _use(tokenizer: Tokenizer, rows: Sequence[Row]) -> dict[str, float]:
    """Returns each piece's share of the corpus, with small languages weighted up."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for row in rows:
        counts[row.lang].update(prepare(row.text[:500]).split())
    use: dict[str, float] = defaultdict(float)
    for words in counts.values():
        pieces: Counter[str] = Counter()
        for word, count in words.items():
            for token in tokenizer.model.tokenize("\u2581" + word):
                pieces[token.value] += count
        weight = max(pieces.total(), 100_000) ** -0.5
        for piece, count in pieces.items():
            use[piece] += count * weight
    total = sum(use.values())
    return {piece: share / total for piece, share in use.items()}


def build(rows: Sequence[Row]) -> None:
    """Writes the pruned tokenizer and the matching pretrained weights."""
    pretrained = json.loads(Path(hf_hub_download(PRETRAINED, "tokenizer.json")).read_bytes())
    pieces = _lower_case(pretrained["model"]["vocab"])
    use = _use(_tokenizer([(piece, score) for piece, (score, _) in pieces.items()]), rows)

    def worth(piece: str) -> float:
        if len(piece) == 1:
            return math.inf
        prior = 1.0 if "\u4e00" <= piece[-1] <= "\u9fff" else 0.15
        return use.get(piece, 0.0) + prior * math.exp(pieces[piece][0])

    kept = sorted(pieces, key=worth, reverse=True)[: VOCABULARY - len(SPECIALS)]
    kept.sort(key=lambda piece: pieces[piece][1])
    weights = {
        name: tensor
        for name, tensor in load_file(hf_hub_download(PRETRAINED, "model.safetensors")).items()
        if name.startswith(("embeddings.", *(f"encoder.layer.{n}." for n in range(LAYERS))))
    }
    table = "embeddings.word_embeddings.weight"
    weights[table] = weights[table][[*range(len(SPECIALS)), *(pieces[p][1] for p in kept)]]
    write_atomically(TOKENIZER, _tokenizer([(p, pieces[p][0]) for p in kept]).to_str().encode())
    write_atomically(BACKBONE, save(weights))
