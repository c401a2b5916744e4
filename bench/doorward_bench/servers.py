"""Starts the gateway and its mock on loopback, and stops them."""

import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path

from .client import HOST, Client
from .settings import Settings

START_SECONDS = 180


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen[bytes]
    port: int
    ready_seconds: float

    def memory(self, field: str = "VmHWM") -> int:
        """Resident bytes: the peak, or with `VmRSS` the present. A dead process has none."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return 1024 * int(re.findall(rf"{field}:\s*(\d+)", status)[0])


@dataclass(frozen=True)
class Gateway(Server):
    admin_port: int

    def metric(self, name: str) -> int:
        metrics = Client(self.admin_port).get("/metrics").body.decode()
        return int(float(re.findall(rf"^doorward_{name} (\S+)", metrics, re.MULTILINE)[0]))


def free_ports(count: int) -> list[int]:
    sockets = [socket.create_server((HOST, 0)) for _ in range(count)]
    ports = [s.getsockname()[1] for s in sockets]
    for s in sockets:
        s.close()
    return ports


def answers(port: int, path: str) -> bool:
    with suppress(OSError, HTTPException):
        return Client(port).get(path).status < 500
    return False


@contextmanager
def serve(
    command: Sequence[str | Path],
    port: int,
    *,
    probe: str = "/ready",
    variables: Mapping[str, str] | None = None,
) -> Iterator[Server]:
    # Neither the user's proxy nor their doorward settings may shape a measurement.
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not (name.upper().endswith("_PROXY") or name.startswith("DOORWARD_"))
    }
    with tempfile.NamedTemporaryFile("ab") as log:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, env=inherited | dict(variables or {}), stdout=log, stderr=log
        )
        try:
            while not answers(port, probe):
                waited = time.perf_counter() - start
                if process.poll() is not None or waited > START_SECONDS:
                    raise RuntimeError(f"{command[0]} did not start")
                time.sleep(max(0.005, waited / 100))
            yield Server(process, port, time.perf_counter() - start)
        except Exception as error:
            tail = Path(log.name).read_text(errors="replace")[-1500:]
            error.add_note(f"The end of {command[0]}'s log:\n{tail}")
            raise
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(1)
            process.kill()
            process.wait()


@contextmanager
def mock(mode: str = "answer", *counts: int) -> Iterator[int]:
    (port,) = free_ports(1)
    command = [sys.executable, "-m", "doorward_bench.mock", str(port), mode, *map(str, counts)]
    with serve(command, port):
        yield port


@contextmanager
def gateway(
    settings: Settings, backend: int | None = None, *, under: Sequence[str] = ()
) -> Iterator[Gateway]:
    """A new gateway with the default policy, empty caches and an empty allow list."""
    port, admin_port = free_ports(2)
    with tempfile.NamedTemporaryFile() as allow_list:
        command: list[str | Path] = [*under, settings.binary, "serve"]
        command += ["--listen", f"{HOST}:{port}", "--admin-listen", f"{HOST}:{admin_port}"]
        command += ["--allow-list", allow_list.name]
        command += ["--upstream", f"http://{HOST}:{backend}"] if backend else []
        with serve(command, port) as server:
            yield Gateway(server.process, port, server.ready_seconds, admin_port)
