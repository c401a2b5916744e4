"""Runs each section in a process of its own, so that one that fails or hangs loses no other."""

import argparse
import math
import os
import resource
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

from . import peers, report
from .results import describe_setting
from .sections import SECTIONS, STREAMS, Section, streams
from .settings import ROOT, WORK, Settings

VARIABLES = """environment:
  DOORWARD_BIN     the gateway (default: target/release/doorward)
  BENCH_PYTHON     an interpreter that has bench/requirements.txt
  DEFENDER_PYTHON  one that has training/requirements-peer.txt
  LITELLM_PYTHON   one that has bench/peers/requirements-litellm.txt
An interpreter that is not named is installed under bench/, which takes Python 3.12."""
# Opening the streams, closing them, and drawing the page.
SLACK_SECONDS = 25


def measure(section: Section, settings: Settings) -> None:
    os.setpgid(0, 0)
    start = time.monotonic()
    result = section.measure(settings)
    result.setting = describe_setting(settings.binary)
    result.save(settings.results / f"{section.name}.json")
    took = time.monotonic() - start
    print(f"\n## {section.name} ({took:.0f} s)\n\n{report.block(result)}", flush=True)


@contextmanager
def running(section: Section, settings: Settings, failures: list[str]) -> Iterator[None]:
    """Starts the section, and waits for it on leaving."""
    process = get_context("fork").Process(target=measure, args=(section, settings))
    process.start()
    assert process.pid
    give_up = time.monotonic() + section.patience
    try:
        yield
        process.join(max(0, give_up - time.monotonic()))
        if process.exitcode != 0:
            failures.append(f"{section.name}: {'hung' if process.is_alive() else 'see above'}")
    finally:
        # The group is the section's own, and holds whatever servers it has left behind.
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def prepared(section: Section, settings: Settings, failures: list[str]) -> bool:
    try:
        for need in section.needs:
            peers.prepare(need, settings)
    except (FileNotFoundError, subprocess.CalledProcessError) as error:
        failures.append(f"{section.name}: {error}")
        print(f"skipping {failures[-1]}", file=sys.stderr)
        return False
    return True


def parse() -> tuple[Settings, list[Section], float]:
    names = [section.name for section in SECTIONS]
    parser = argparse.ArgumentParser(
        "bench/run",
        description="Measures doorward beside its peers, and rewrites docs/performance.md.",
        epilog=VARIABLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    option = parser.add_argument
    option("--corpus", type=Path, metavar="DIR", help="the folder that holds test/ and train/")
    option("--only", metavar="SECTION,...", help=f"of {', '.join(names)}")
    option("--quick", action="store_true", help="tiny sizes; the page goes to bench/work/")
    option("--split", choices=("test", "train"), default="test", help="redaction's rows")
    option(
        "--minutes", type=float, default=math.inf, help="skip scaling's scans that would overrun"
    )
    args = parser.parse_args()

    binary = Path(os.environ.get("DOORWARD_BIN", ROOT / "target/release/doorward")).absolute()
    if not binary.is_file():
        parser.error(f"{binary} is missing: run `cargo build --release`, or set DOORWARD_BIN")
    if args.corpus and not (args.corpus / args.split).is_dir():
        parser.error(f"{args.corpus} has no {args.split}/")
    usual = [name for name in names if args.corpus or name != "redaction"]
    chosen = args.only.split(",") if args.only else usual
    if unknown := set(chosen) - set(names):
        parser.error(f"no section is named {', '.join(sorted(unknown))}")
    if "redaction" in chosen and not args.corpus:
        parser.error("redaction needs --corpus")
    settings = Settings(binary, args.corpus, args.split, args.quick)
    return settings, [section for section in SECTIONS if section.name in chosen], args.minutes


def main() -> None:
    settings, sections, minutes = parse()
    WORK.mkdir(exist_ok=True)
    # Unwinding is what stops the servers.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    failures: list[str] = []
    sections = [section for section in sections if prepared(section, settings, failures)]
    reserved = streams.SECONDS + SLACK_SECONDS if STREAMS in sections else 0
    settings = replace(settings, finish_by=time.monotonic() + 60 * minutes - reserved)
    try:
        with ExitStack() as background:
            for section in sections:
                if section is STREAMS:
                    background.enter_context(running(section, settings, failures))
                else:
                    with running(section, settings, failures):
                        pass
    finally:
        report.publish(settings)
    print(f"\nWrote {settings.page}")
    if failures:
        sys.exit("These sections failed, and keep any earlier result:\n  " + "\n  ".join(failures))


if __name__ == "__main__":
    main()
