"""Where training reads and writes."""

from pathlib import Path

TRAINING = Path(__file__).resolve().parent.parent
REPOSITORY = TRAINING.parent
ROWS = TRAINING / "rows"
WORK = TRAINING / "work"
TOKENIZER = WORK / "tokenizer.json"
BACKBONE = WORK / "backbone.safetensors"
SKIM = WORK / "skim.onnx"
MODEL = REPOSITORY / "crates/doorward-model/model"
PARITY = REPOSITORY / "crates/doorward-model/tests/parity.json"
DOCS = REPOSITORY / "docs"


def write_atomically(path: Path, content: bytes) -> None:
    """Replaces a file in one step, so that an interrupted run never leaves half of one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    partial.write_bytes(content)
    partial.replace(path)
