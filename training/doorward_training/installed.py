"""Harmless source code and documentation, read from the training environment's own packages."""

import sysconfig
from pathlib import Path
from random import Random

from .corpus import Row

_PATTERNS = {
    "stdlib": ("*.py", "[a-r]*/*.py"),
    "purelib": (
        "huggingface_hub/**/*.py",
        "_pytest/**/*.py",
        "pip/_internal/**/*.py",
        "torch/include/c10/**/*.h",
        "matplotlib/backends/web_backend/**/*.js",
        "*.dist-info/METADATA",
    ),
}
_EXCERPT = 1500


def read() -> list[Row]:
    """Returns up to three excerpts of each file."""
    rng = Random(0)
    rows = []
    for root, patterns in _PATTERNS.items():
        for path in sorted(p for g in patterns for p in Path(sysconfig.get_path(root)).glob(g)):
            text = path.read_text(errors="replace")
            source = "installed_docs" if path.name == "METADATA" else "installed_code"
            starts = range(0, len(text) - 200, _EXCERPT)
            for start in rng.sample(starts, min(3, len(starts))):
                rows.append(Row(text[start : start + _EXCERPT], False, "tool", source))
    return rows
