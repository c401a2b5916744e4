"""Builds and measures doorward's detector."""

import argparse
import subprocess
import sys
from pathlib import Path

from . import card, mistakes, pipeline, recipe, scanners
from .paths import REPOSITORY, TRAINING, WORK


def _peer_python() -> Path:
    folder = WORK / "peer"
    if not folder.exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    requirements = TRAINING / "requirements-peer.txt"
    subprocess.run([folder / "bin/pip", "install", "-q", "-r", requirements], check=True)
    return folder / "bin/python"


def main() -> None:
    stages = {stage.name: stage for stage in recipe.stages()}
    parser = argparse.ArgumentParser("training/run", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, about: str) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=about, description=about)
        added.add_argument("corpus", type=Path, help="the folder that holds train/ and test/")
        return added

    command("build", "train, calibrate, distil the skim, and replace the embedded model")
    wrong = command("mistakes", "show a stage's errors on left-out rows")
    wrong.add_argument("--stage", choices=stages, default=list(stages)[-1])
    wrong.add_argument("--rows", type=int, default=100, help="for each source and label")
    wrong.add_argument("--show", type=int, default=40, help="errors of each kind")
    compare = command("card", "score doorward and its peer, and rewrite the model card's tables")
    compare.add_argument("--doorward", type=Path, default=REPOSITORY / "target/release/doorward")

    args = parser.parse_args()
    if args.command == "build":
        pipeline.build(args.corpus)
    elif args.command == "mistakes":
        mistakes.show(args.corpus, stages[args.stage], args.rows, args.show)
    elif args.doorward.is_file():
        card.write(args.corpus, scanners.doorward(args.doorward), scanners.stackone(_peer_python()))
    else:
        parser.error(f"{args.doorward} is missing: run `cargo build --release`")


if __name__ == "__main__":
    main()
