"""The repository, and the doorward binary under test."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
_BUILT = ROOT / "target/debug/doorward"
DOORWARD = str(Path(os.environ.get("DOORWARD_BIN", _BUILT)).resolve())
