"""Envoy as a child process."""

import re
from pathlib import Path

from tests.binary import ROOT
from tests.programs import COMMANDS, HTTP, Doorward, Program, free_port


class Envoy(Program):
    """Envoy with deploy/envoy.yaml, in which only the ports and the `edits` are replaced."""

    def __init__(
        self,
        folder: Path,
        replicas: list[Doorward],
        backend_port: int,
        edits: dict[str, str] | None = None,
    ) -> None:
        folder.mkdir(exist_ok=True)
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        first, second = replicas[0].ext_proc_port, replicas[-1].ext_proc_port
        ports = {10000: self.port, 8000: backend_port, 50051: first, 50052: second}
        config = (ROOT / "deploy/envoy.yaml").read_text()
        config = re.sub(r"(?<=port_value: )\d+", lambda old: str(ports[int(old[0])]), config)
        for old, new in (edits or {}).items():
            assert old in config, old
            config = config.replace(old, new)
        (folder / "envoy.yaml").write_text(config)
        options = ["-c", "envoy.yaml", "--concurrency", "2", "--disable-hot-restart"]
        super().__init__(folder, [str(COMMANDS / "envoy"), *options])
        self.wait_until("Envoy answers", lambda: HTTP.get(f"{self.url}/health").status_code != 503)
