"""The doorward binary under test."""

import os
from pathlib import Path

_BUILT = Path(__file__).parents[1] / "target/debug/doorward"
DOORWARD = str(Path(os.environ.get("DOORWARD_BIN", _BUILT)).resolve())
