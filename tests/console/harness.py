"""A real gateway and a real browser, for the console's tests and its screenshot."""

import json
import re
import shutil
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from playwright.sync_api import Browser, sync_playwright

from tests.binary import DOORWARD

START_SECONDS = 120

# A name that leads to this machine, as an attacker's would after DNS rebinding.
REBOUND_HOST = "rebound.test"


@dataclass(frozen=True)
class Gateway:
    url: str
    admin: str
    home: Path

    def guard(self, **question: object) -> dict[str, Any]:
        """Asks `/v1/guard`, which counts as traffic."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"{self.url}/v1/guard", json.dumps(question).encode()) as response:
            verdict: dict[str, Any] = json.load(response)
            return verdict

    def command(self, *args: str) -> None:
        """Runs the CLI as the user who runs this gateway."""
        subprocess.run([DOORWARD, *args], env={"HOME": str(self.home)}, check=True)


@contextmanager
def serve(*args: str) -> Iterator[Gateway]:
    """Runs `doorward serve` on free ports, apart from the user's own files."""
    ports = ["--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0"]
    with TemporaryDirectory() as home:
        log = Path(home, "log")
        with log.open("wb") as stderr:
            process = subprocess.Popen(
                [DOORWARD, "serve", *ports, *args], env={"HOME": home}, stderr=stderr
            )
        try:
            url = _logged(process, log, r"listening on (\S+)\n")
            yield Gateway(url, _logged(process, log, r"metrics on (\S+)\n"), Path(home))
        finally:
            process.kill()
            process.wait()


def _logged(process: subprocess.Popen[bytes], log: Path, pattern: str) -> str:
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        if found := re.search(pattern, log.read_text()):
            return found[1]
        time.sleep(0.05)
    raise RuntimeError(f"the gateway did not start:\n{log.read_text()}")


@contextmanager
def chromium() -> Iterator[Browser]:
    path = shutil.which("chromium")
    if path is None:
        raise RuntimeError("the console's tests need `chromium` on PATH")
    args = ["--no-proxy-server", f"--host-resolver-rules=MAP {REBOUND_HOST} 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=args)
