"""Unchanged programs under `doorward run`."""

import os
import pty
import subprocess
import sys

from tests.binary import DOORWARD
from tests.scripted.backend import serve
from tests.scripted.wire import Answer

BOTH_SDKS = """
import anthropic, openai
print(openai.OpenAI().responses.create(model="m", input="Hello").output_text)
turn = [{"role": "user", "content": "Hello"}]
print(anthropic.Anthropic().messages.create(model="m", max_tokens=9, messages=turn).content[0].text)
"""
# SIGUSR1 goes through doorward, so it arrives after any copy of the Ctrl-C would have.
COUNTS_INTERRUPTS = """
import os, signal, urllib.request
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGUSR1])
print("ready", flush=True)
signal.sigwait([signal.SIGINT])
print("status", urllib.request.urlopen(os.environ["ANTHROPIC_BASE_URL"] + "/health").status)
os.kill(os.getppid(), signal.SIGUSR1)
signal.sigwait([signal.SIGUSR1])
print("twice" if signal.SIGINT in signal.sigpending() else "once")
"""
# As a login shell's job has it.
TAKES_TERMINAL = """
import os, signal, sys
os.login_tty(0)
signal.signal(signal.SIGINT, signal.SIG_DFL)
os.execv(sys.argv[1], sys.argv[1:])
"""


def test_each_sdk_reaches_its_own_backend_despite_a_proxy(tmp_path):
    with serve(lambda _: Answer("via the proxy")) as proxy:
        env = {
            "HOME": tmp_path,
            "HTTP_PROXY": proxy.url,
            "OPENAI_BASE_URL": "http://one.invalid/v1",
            "OPENAI_API_KEY": "one",
            "ANTHROPIC_BASE_URL": "http://two.invalid",
            "ANTHROPIC_API_KEY": "two",
        }
        command = [DOORWARD, "run", "--", sys.executable, "-c", BOTH_SDKS]
        done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert (done.stdout, done.returncode) == ("via the proxy\n" * 2, 0), done.stderr
    assert "2 requests checked" in done.stderr
    first, second = proxy.seen
    assert first.path == "http://one.invalid/v1/responses"
    assert second.path == "http://two.invalid/v1/messages"
    assert (first.key, second.key) == ("one", "two")


def test_ctrl_c_reaches_the_command_once_and_the_gateway_lives_on(tmp_path):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-c", TAKES_TERMINAL, DOORWARD, "run"]
    command += [sys.executable, "-c", COUNTS_INTERRUPTS]
    process = subprocess.Popen(command, env={"HOME": tmp_path}, stdin=theirs)
    os.close(theirs)
    with process, open(ours, errors="replace") as screen:
        assert screen.readline() == "ready\n"
        os.write(ours, b"\x03")
        assert screen.readline().endswith("status 200\n")
        assert screen.readline() == "once\n"
        assert process.wait(120) == 0


def test_a_signal_that_the_caller_ignores_stays_ignored(tmp_path):
    script = f"trap '' HUP; exec '{DOORWARD}' run -- sh -c 'kill -HUP $$; exit 5'"
    env = {"HOME": tmp_path, "PATH": os.defpath}
    status = subprocess.run(["sh", "-c", script], env=env, timeout=120).returncode
    assert status == (5 if sys.platform == "linux" else 129)
