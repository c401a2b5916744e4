"""doorward and other servers as child processes."""

import json
import re
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import httpx

from tests.binary import DOORWARD

# Where this environment's packages put their commands.
COMMANDS = Path(sys.executable).parent
HTTP = httpx.Client(trust_env=False, timeout=120)


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def eventually(what: str, holds: Callable[[], object]) -> None:
    """Waits for something that another process does soon. A refused connection is a no."""
    for _ in range(3000):
        try:
            if holds():
                return
        except httpx.TransportError:
            pass
        time.sleep(0.1)
    raise TimeoutError(f"never happened: {what}")


class Program:
    """Runs in `folder`, untouched by the user's keys and proxies, until its `with` block ends."""

    def __init__(self, folder: Path, command: list[str], env: dict[str, str] | None = None) -> None:
        self.folder, self.log = folder, folder / "log"
        with self.log.open("w") as log:
            env = {"HOME": str(folder), **(env or {})}
            self.process = subprocess.Popen(command, cwd=folder, env=env, stdout=log, stderr=log)

    def wait_until(self, what: str, holds: Callable[[], object]) -> None:
        try:
            eventually(what, lambda: self.process.poll() is not None or holds())
            assert self.process.poll() is None, self.log.read_text()
        except BaseException:
            self.kill()
            raise

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()


class Doorward(Program):
    """`doorward serve` with all its listeners. `policy` is YAML, or empty for the default."""

    def __init__(self, folder: Path, policy: str = "", *args: str) -> None:
        folder.mkdir(exist_ok=True)
        self.audit_log = folder / "audit.jsonl"
        listeners = [f"--{name}listen=127.0.0.1:0" for name in ("", "admin-", "ext-proc-")]
        if policy:
            (folder / "policy.yaml").write_text(policy)
            args += ("--config=policy.yaml",)
        super().__init__(folder, [DOORWARD, "serve", "--audit-log=audit.jsonl", *listeners, *args])
        self.wait_until("it listens", lambda: re.search("listening on .*\n", self.log.read_text()))
        said = dict(re.findall(r"(\w+) on (\S+)", self.log.read_text()))
        self.url, self.admin = said["listening"], said["metrics"]
        self.ext_proc_port = int(said["processor"].rpartition(":")[2])

    def guard(self, **question: object) -> dict[str, Any]:
        """Asks `/v1/guard`, which counts as traffic."""
        reply = HTTP.post(f"{self.url}/v1/guard", content=json.dumps(question))
        verdict: dict[str, Any] = reply.raise_for_status().json()
        return verdict

    def command(self, *args: str) -> None:
        """Runs the CLI as the user who runs this gateway."""
        subprocess.run([DOORWARD, *args], env={"HOME": str(self.folder)}, check=True)

    def metric(self, name: str) -> float:
        """The sum over all its labels."""
        lines = HTTP.get(f"{self.admin}/metrics").text.splitlines()
        return sum(float(line.split()[-1]) for line in lines if re.match(f"{name}[ {{]", line))

    def actions(self) -> list[str]:
        lines = self.audit_log.read_text().split("\n")[:-1]
        return [json.loads(line)["action"] for line in lines]


@contextmanager
def serve(*args: str, policy: str = "") -> Iterator[Doorward]:
    """A `Doorward` in a temporary folder."""
    with TemporaryDirectory() as folder, Doorward(Path(folder), policy, *args) as gateway:
        yield gateway
