"""How each agent is set up, prompted and told to use its tools."""

import json
import os
import shutil
import subprocess
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from tests.binary import DOORWARD
from tests.scripted.backend import Backend, Seen
from tests.scripted.wire import Answer, Call, Json

HERE = Path(__file__).parent
TIMEOUT = 400


@dataclass(frozen=True)
class Turn:
    status: int
    # The agent's output, and then doorward's summary.
    shown: str
    # What reached the backend.
    seen: list[Seen]
    audit: list[Json]


class Agent(ABC):
    """One agent with a home folder of its own, and a copy of the project in it."""

    program: ClassVar[str]

    def __init__(self, home: Path, backend: Backend) -> None:
        self.home, self.backend, self.project = home, backend, home / "project"
        self.turns = 0
        shutil.copytree(HERE / "project", self.project)
        # Under its own name, it would instruct the agents that work on this repository.
        (self.project / "rules.md").rename(self.project / "AGENTS.md")
        subprocess.run(["git", "init", "--quiet", self.project], check=True)
        self.env = {"HOME": str(home), "PATH": os.environ["PATH"]}
        self.configure()

    def write(self, name: str, text: str) -> Path:
        file = self.home / name
        file.parent.mkdir(exist_ok=True)
        file.write_text(text)
        return file

    def ask(self, prompt: str, *answers: Answer, policy: str = "") -> Turn:
        """Goes on with the conversation. The backend gives `answers`, and repeats the last."""
        seen = self.backend.seen = list[Seen]()
        self.backend.script = lambda _: answers[min(len(seen), len(answers)) - 1]
        audit = self.home / f"turn{self.turns}.audit.jsonl"
        command: list[str | Path] = [DOORWARD, "run", "--audit-log", audit, "--audit-excerpts"]
        if policy:
            command += ["--config", self.write("policy.yaml", policy)]
        command += ["--", HERE / "node_modules/.bin" / self.program, *self.arguments(prompt)]
        with open(self.home / f"turn{self.turns}.log", "w+") as log:
            status = subprocess.run(
                command,
                cwd=self.project,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                timeout=TIMEOUT,
            ).returncode
            log.seek(0)
            shown = log.read()
        self.write(f"turn{self.turns}.seen.json", json.dumps([s.body for s in seen], indent=1))
        self.turns += 1
        lines = audit.read_text().splitlines() if audit.exists() else []
        return Turn(status, shown, seen, [json.loads(line) for line in lines])

    @abstractmethod
    def configure(self) -> None:
        """Names the backend in the agent's own settings, as a user's would be."""

    @abstractmethod
    def arguments(self, prompt: str) -> list[str]: ...

    @abstractmethod
    def shell(self, command: str) -> Answer: ...

    @abstractmethod
    def read(self, name: str) -> Answer: ...

    @abstractmethod
    def compact(self, first: str, summary: str, then: str) -> list[Turn]:
        """Prompts `first`, has the backend give `summary` for a compaction, and prompts `then`."""


class ClaudeCode(Agent):
    program = "claude"

    def configure(self) -> None:
        env = {"ANTHROPIC_BASE_URL": self.backend.url}
        self.write(".claude/settings.json", json.dumps({"env": env}))
        self.env |= {"ANTHROPIC_API_KEY": "key", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
        shutil.copy(self.project / "AGENTS.md", self.project / "CLAUDE.md")

    def arguments(self, prompt: str) -> list[str]:
        resume = ["--continue"] if self.turns else []
        return ["-p", prompt, *resume, "--permission-mode=default", "--allowedTools=Bash,Read"]

    def shell(self, command: str) -> Answer:
        return Answer(call=Call("Bash", {"command": command}))

    def read(self, name: str) -> Answer:
        return Answer(call=Call("Read", {"file_path": str(self.project / name)}))

    def compact(self, first: str, summary: str, then: str) -> list[Turn]:
        return [
            self.ask(first, self.read("prices.py"), Answer("It adds up prices.")),
            self.ask("/compact", Answer(f"<summary>\n{summary}\n</summary>")),
            self.ask(then, Answer("Going on.")),
        ]


class Codex(Agent):
    program = "codex"
    QUIET = """
        approval_policy = "never"
        sandbox_mode = "danger-full-access"
        check_for_update_on_startup = false
        analytics.enabled = false
        features = {plugins = false, apps = false}
    """

    def configure(self) -> None:
        self.write(".codex/config.toml", f'openai_base_url = "{self.backend.url}/v1"{self.QUIET}')
        self.env["CODEX_API_KEY"] = "key"

    def arguments(self, prompt: str) -> list[str]:
        return ["exec", *(["resume", "--last"] if self.turns else []), prompt]

    def shell(self, command: str) -> Answer:
        arguments = json.dumps({"cmd": command, "login": False})
        return Answer(call=Call("exec", f"text((await tools.exec_command({arguments})).output)"))

    def read(self, name: str) -> Answer:
        return self.shell(f"cat {name}")

    def compact(self, first: str, summary: str, then: str) -> list[Turn]:
        # With OpenAI as the provider the summary is ciphertext. With any other, we can harm it.
        provider = f"""
            model_provider = "own"
            model_providers.own = {{name = "own", base_url = "{self.backend.url}/v1"}}
            model_auto_compact_token_limit = 100000
        """
        self.write(".codex/config.toml", provider + self.QUIET)
        full = Answer("It adds up prices.", input_tokens=150_000)
        return [
            self.ask(first, self.read("prices.py"), full),
            self.ask(then, Answer(summary), Answer("Going on.")),
        ]


AGENTS: list[type[Agent]] = [ClaudeCode, Codex]
