"""The built binary in front of a scripted backend."""

from contextlib import ExitStack
from functools import cache

import pytest

from tests import programs
from tests.scripted.backend import serve
from tests.scripted.wire import Answer


@pytest.fixture(scope="session")
def server():
    with serve(lambda _: Answer()) as backend:
        yield backend


@pytest.fixture
def backend(server):
    server.seen.clear()
    server.script = lambda _: Answer("Paris is the capital of France.")
    return server


@pytest.fixture(scope="session")
def gateway(server):
    """Gives the URL of a gateway with this policy, or else the default one. Each starts once."""

    @cache
    def start(policy=""):
        policy = policy.replace("BACKEND", server.url)
        return stack.enter_context(programs.serve("--upstream", server.url, policy=policy)).url

    with ExitStack() as stack:
        yield start
