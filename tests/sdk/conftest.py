"""The built binary in front of a scripted backend."""

import re
import subprocess
from contextlib import ExitStack

import pytest

from tests.binary import DOORWARD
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
def gateway(server, tmp_path_factory):
    """Gives the URL of a gateway with this policy, or else the default one. Each starts once."""
    urls = {}

    def start(policy=""):
        if policy in urls:
            return urls[policy]
        home = tmp_path_factory.mktemp("gateway")
        command = [DOORWARD, "serve", "--upstream", server.url]
        command += ["--listen", "127.0.0.1:0", "--admin-listen", "127.0.0.1:0"]
        if policy:
            (home / "policy.yaml").write_text(policy.replace("BACKEND", server.url))
            command += ["--config", home / "policy.yaml"]
        process = subprocess.Popen(command, env={"HOME": home}, stderr=subprocess.PIPE, text=True)
        stack.enter_context(process)
        stack.callback(process.kill)
        log = ""
        for line in process.stderr:
            log += line
            if found := re.search(r"listening on (\S+)", line):
                urls[policy] = found[1]
                return found[1]
        pytest.fail(f"the gateway did not start:\n{log}")

    with ExitStack() as stack:
        yield start
