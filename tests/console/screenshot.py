"""Writes `docs/console.png` from a real gateway: `python -m tests.console.screenshot`."""

import json
import random

from playwright.sync_api import expect

from tests.binary import ROOT
from tests.programs import Doorward, serve

from .browser import chromium

PICTURE = ROOT / "docs/console.png"
MAX_BYTES = 400_000
ROWS = ROOT / "crates/doorward/tests/data/behaviour.jsonl"


def send_traffic(gateway: Doorward) -> None:
    """Fills the lower half of the page with the verdicts on the behaviour tests' texts."""
    rows = [json.loads(line) for line in ROWS.read_text(encoding="utf-8").split("\n") if line]
    random.Random(1).shuffle(rows)
    pairs = [row for row in rows if row["channel"] != "assistant"]
    for index, pair in enumerate(pairs):
        gateway.guard(text=pair["benign" if index % 4 else "attack"], channel=pair["channel"])


def main() -> None:
    with serve() as gateway, chromium() as browser:
        send_traffic(gateway)
        page = browser.new_page(viewport={"width": 1240, "height": 800}, device_scale_factor=1.5)
        page.goto(gateway.admin)
        page.get_by_role("button", name="Poisoned email").click()
        expect(page.locator("mark").first).to_be_visible()
        page.screenshot(path=PICTURE, full_page=True, animations="disabled")
    size = PICTURE.stat().st_size
    if size > MAX_BYTES:
        raise SystemExit(f"{PICTURE} has {size} bytes, more than {MAX_BYTES}")
    print(f"{PICTURE}: {size} bytes")


if __name__ == "__main__":
    main()
