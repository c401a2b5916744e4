"""Finds, installs and runs the programs that doorward is compared with."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .client import HOST, KEY, MODEL, completion
from .results import cores
from .servers import free_ports, serve
from .settings import BENCH, ROOT, WORK, Settings

REQUIREMENTS = {
    "defender": ROOT / "training" / "requirements-peer.txt",
    "litellm": BENCH / "peers" / "requirements-litellm.txt",
}

NGINX = """
daemon off; pid nginx.pid; worker_processes {workers};
events {{ worker_connections 1024; }}
http {{
  access_log off; keepalive_requests 100000000;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
  scgi_temp_path .; uwsgi_temp_path .;
  {upstream}
  server {{ listen {host}:{port} reuseport; location / {{ {location} }} }}
}}
"""


def prepare(need: str, settings: Settings) -> None:
    """Makes sure of a program, so that no installing or building disturbs a measurement."""
    if need == "encoder":
        if not settings.encoder.exists():
            build = [program("cargo"), "build", "--release", "--workspace", "--examples"]
            subprocess.run(build, cwd=ROOT, check=True)
        program(str(settings.encoder))
    elif need in REQUIREMENTS:
        if f"{need.upper()}_PYTHON" not in os.environ:
            install(WORK / need, REQUIREMENTS[need])
        program(str(interpreter(need)))
    else:
        program(need)


def program(name: str) -> str:
    found = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if not found:
        raise FileNotFoundError(f"the program `{name}` is missing")
    return found


def install(environment: Path, requirements: Path) -> None:
    receipt = environment / "installed.txt"
    if not (receipt.exists() and receipt.read_text() == requirements.read_text()):
        subprocess.run([sys.executable, "-m", "venv", environment], check=True)
        subprocess.run([environment / "bin/pip", "install", "-q", "-r", requirements], check=True)
        shutil.copy(requirements, receipt)


def interpreter(peer: str) -> Path:
    return Path(os.environ.get(f"{peer.upper()}_PYTHON", WORK / peer / "bin/python")).absolute()


def version(peer: str, package: str) -> str:
    code = f"import importlib.metadata as m; print(m.version({package!r}))"
    return subprocess.check_output([interpreter(peer), "-c", code], text=True).strip()


def _run(script: str, job: dict[str, Any]) -> list[Any]:
    command = [interpreter("defender"), BENCH / "peers" / script]
    return list(json.loads(subprocess.check_output(command, input=json.dumps(job), text=True)))


def defender(texts: Sequence[str]) -> tuple[str, list[float]]:
    """Its name and its seconds for each text, on the threads that are faster on a sample."""

    def run(part: Sequence[str], threads: int) -> list[float]:
        return _run("defender.py", {"texts": part, "threads": threads})

    threads = min((0, 1), key=lambda threads: sum(run(texts[::10], threads)))
    name = f"stackone-defender {version('defender', 'stackone-defender')}"
    return f"{name}, {'one thread' if threads else 'default threads'}", run(texts, threads)


def onnx_runtime(file: Path, windows: Sequence[Sequence[int]], runs: int) -> list[list[float]]:
    return _run("onnx_runtime.py", {"file": str(file), "windows": windows, "runs": runs})


def nginx_version() -> str:
    banner = subprocess.check_output([program("nginx"), "-v"], stderr=subprocess.STDOUT, text=True)
    return banner.partition("/")[2].split()[0]


@contextmanager
def nginx(backend: int | None = None) -> Iterator[int]:
    """A plain proxy to `backend`, or without one a mock that is too fast to be the limit."""
    (port,) = free_ports(1)
    if backend:
        pool = "keepalive 64; keepalive_requests 100000000;"
        upstream = f"upstream mock {{ server {HOST}:{backend}; {pool} }}"
        location = 'proxy_pass http://mock; proxy_http_version 1.1; proxy_set_header Connection "";'
    else:
        upstream = ""
        location = f"default_type application/json; return 200 '{json.dumps(completion('Fine.'))}';"
    workers = cores() if backend else max(1, cores() // 2)
    text = NGINX.format(workers=workers, upstream=upstream, host=HOST, port=port, location=location)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "nginx.conf").write_text(text)
        with serve([program("nginx"), "-p", folder, "-c", "nginx.conf", "-e", "stderr"], port):
            yield port


@contextmanager
def litellm(backend: int) -> Iterator[int]:
    """LiteLLM's proxy with a worker a core, and no guardrail, database or request log."""
    (port,) = free_ports(1)
    model = {"model": f"openai/{MODEL}", "api_base": f"http://{HOST}:{backend}/v1", "api_key": KEY}
    config = {
        "model_list": [{"model_name": MODEL, "litellm_params": model}],
        "general_settings": {"master_key": KEY},
    }
    variables = {
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LITELLM_LOG": "ERROR",
        "LITELLM_MODE": "PRODUCTION",
    }
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "litellm.yaml")
        file.write_text(json.dumps(config))
        command: list[str | Path] = [interpreter("litellm").with_name("litellm"), "--config", file]
        command += ["--host", HOST, "--port", str(port), "--num_workers", str(cores())]
        with serve(command, port, probe="/health/liveliness", variables=variables):
            yield port
