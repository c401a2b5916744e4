"""A real browser, for the console's tests and its screenshot."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, sync_playwright

# A name that leads to this machine, as an attacker's would after DNS rebinding.
REBOUND_HOST = "rebound.test"


@contextmanager
def chromium() -> Iterator[Browser]:
    path = shutil.which("chromium")
    if path is None:
        raise RuntimeError("the console's tests need `chromium` on PATH")
    args = ["--no-proxy-server", f"--host-resolver-rules=MAP {REBOUND_HOST} 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=args)
