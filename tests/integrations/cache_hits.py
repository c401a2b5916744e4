"""The cache hit rate of two replicas behind Envoy, with and without routing by conversation.

Each conversation is an agent's: every request brings one new tool result, and all the earlier ones.
"""

import argparse
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.programs import HTTP, Doorward

from .bodies import CHAT
from .envoy import Envoy
from .mocks import Json, Mock


@dataclass
class Texts:
    cached: int
    planned: int

    @property
    def rate(self) -> float:
        return self.cached / (self.cached + self.planned)


def history(conversation: int, turns: int) -> list[Json]:
    messages: list[Json] = [{"role": "user", "content": f"Summarise ledger {conversation}."}]
    for turn in range(turns):
        call = {"id": f"c{turn}", "type": "function", "function": {"name": "read", "arguments": ""}}
        page = f"Page {turn} of ledger {conversation}: the mill sold {40 + turn} sacks of flour."
        messages += [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call["id"], "content": page},
        ]
    return messages


def hit_rate(folder: Path, backend: Mock, *, conversations: int, turns: int, routed: bool) -> Texts:
    """Under the default policy, from cold caches. Unless `routed`, requests go to any replica."""
    with (
        Doorward(folder / "a") as a,
        Doorward(folder / "b") as b,
        Envoy(folder / "envoy", [a, b], backend.server_port) as envoy,
    ):

        def total(name: str) -> int:
            return int(sum(replica.metric(f"doorward_texts_{name}_total") for replica in (a, b)))

        before = Texts(total("cached"), total("planned"))
        for turn in range(turns):
            for conversation in range(conversations):
                headers = {"x-session-id": str(conversation)} if routed else {}
                request = {"model": "m", "messages": history(conversation, turn)}
                HTTP.post(envoy.url + CHAT, json=request, headers=headers).raise_for_status()
        return Texts(total("cached") - before.cached, total("planned") - before.planned)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=20)
    parser.add_argument("--turns", type=int, default=12, help="requests in each conversation")
    size = vars(parser.parse_args())
    print("| Routing | Texts cached | Texts read anew | Hit rate |\n|---|---|---|---|")
    for name, routed in (("any replica", False), ("by conversation", True)):
        with tempfile.TemporaryDirectory() as folder:
            texts = hit_rate(Path(folder), Mock(), routed=routed, **size)
        print(f"| {name} | {texts.cached} | {texts.planned} | {texts.rate:.1%} |")


if __name__ == "__main__":
    main()
