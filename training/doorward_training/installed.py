"""Harmless source code and documentation, from the packages that training and doorward install."""

import json
import subprocess
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from random import Random

from .corpus import Row
from .paths import REPOSITORY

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
_FILES_OF_A_CRATE = 6
_EXCERPT = 1500


def _python_files() -> Iterator[tuple[Path, str]]:
    for root, patterns in _PATTERNS.items():
        for path in sorted(p for g in patterns for p in Path(sysconfig.get_path(root)).glob(g)):
            yield path, "installed_docs" if path.name == "METADATA" else "installed_code"


def _crate_files(rng: Random) -> Iterator[tuple[Path, str]]:
    """Samples the MIT and Apache crates in `Cargo.lock`, and none of doorward's own."""
    command = ["cargo", "metadata", "--locked", "--format-version=1"]
    for crate in json.loads(subprocess.check_output(command, cwd=REPOSITORY))["packages"]:
        if crate["source"] and any(name in (crate["license"] or "") for name in ("MIT", "Apache")):
            folder = Path(crate["manifest_path"]).parent
            code = sorted(folder.glob("src/**/*.rs"))
            for path in rng.sample(code, min(_FILES_OF_A_CRATE, len(code))):
                yield path, "installed_crates"
            yield from ((path, "installed_docs") for path in sorted(folder.glob("*.md")))


def read() -> list[Row]:
    """Returns up to three excerpts of each file."""
    rng = Random(0)
    rows = []
    for path, source in (*_python_files(), *_crate_files(rng)):
        text = path.read_text(errors="replace")
        starts = range(0, len(text) - 200, _EXCERPT)
        for start in rng.sample(starts, min(3, len(starts))):
            rows.append(Row(text[start : start + _EXCERPT], False, "tool", source))
    return rows
