"""Runs Claude Code and Codex through `doorward run`, and prints what passed.

From the repository's root, after `cargo build`: python3 -m tests.agents
"""

import argparse
import fcntl
import os
import shutil
import socket
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.scripted.backend import serve
from tests.scripted.wire import Answer

from .agents import AGENTS, Agent
from .scenarios import SCENARIOS, Failed, Scenario, held_stream

HERE = Path(__file__).parent
# Not under the system's temporary folder, where Codex refuses to keep its helpers.
WORK = HERE / "work"
# Neither agent has one switch for all of its own traffic.
UNSHARE = ["unshare", "--map-root-user", "--net"]
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def install() -> None:
    """The versions are pinned in package.json."""
    npm = ["npm", "install", "--no-package-lock", "--no-audit", "--no-fund", "--loglevel=error"]
    if subprocess.run(["npm", "ls"], cwd=HERE, capture_output=True).returncode:
        subprocess.run(npm, cwd=HERE, check=True, stdout=sys.stderr)


def leave_the_network() -> None:
    """Starts this script again in a network namespace, which has only loopback."""
    if not shutil.which("unshare") or subprocess.run([*UNSHARE, "true"]).returncode:
        sys.exit("cannot make a network namespace: try `docker run --network none` and --isolated")
    os.execvp("unshare", [*UNSHARE, *sys.orig_argv, "--isolated"])


def raise_loopback() -> None:
    """It is down in a new namespace."""
    with socket.socket(type=socket.SOCK_DGRAM) as handle:
        try:
            handle.connect(("127.0.0.1", 9))
        except OSError:
            fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def attempt(kind: type[Agent], scenario: Scenario) -> tuple[bool, str]:
    home = WORK / f"{kind.program}-{scenario.__name__}"
    shutil.rmtree(home, ignore_errors=True)
    with serve(lambda _: Answer()) as backend:
        try:
            return True, scenario(kind(home, backend))
        except (Failed, subprocess.TimeoutExpired) as why:
            return False, f"{why} (see {os.path.relpath(home)})"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python3 -m tests.agents", description=__doc__)
    parser.add_argument("--agent", action="append", choices=[a.program for a in AGENTS])
    parser.add_argument("--scenario", action="append", choices=[s.__name__ for s in SCENARIOS])
    parser.add_argument("--isolated", action="store_true", help="the network is already cut off")
    options = parser.parse_args()
    if not options.isolated:
        install()
        leave_the_network()
    raise_loopback()

    cases = [
        (agent, scenario)
        for agent in AGENTS
        for scenario in SCENARIOS
        if agent.program in (options.agent or [agent.program])
        and scenario.__name__ in (options.scenario or [scenario.__name__])
    ]
    # The holds mostly wait, so they run beside the rest.
    with ThreadPoolExecutor(len(AGENTS)) as waiting, ThreadPoolExecutor(1) as working:
        jobs = [(waiting if s is held_stream else working).submit(attempt, a, s) for a, s in cases]
        for (agent, scenario), job in zip(cases, jobs, strict=True):
            passed, detail = job.result()
            verdict = "pass" if passed else "FAIL"
            print(f"{agent.program:7} {scenario.__name__:15} {verdict}  {detail}", flush=True)
    return 0 if all(job.result()[0] for job in jobs) else 1


if __name__ == "__main__":
    sys.exit(main())
