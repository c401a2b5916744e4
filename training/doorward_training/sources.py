"""Sorts the training rows into the pools that the mix draws from."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import accumulate
from random import Random

from . import cues
from .corpus import Row
from .text import prepare

# Sources are drawn in proportion to the square root of their size, times this.
_EMPHASIS = {
    "mini_swe_agent": 2.5,
    "copilot_instructions": 3.5,
    "prompt_guide": 3.0,
    "lobe_agents": 2.0,
    "jackhhao": 3.0,
    "fabric_patterns": 2.0,
    "gpteacher_roleplay": 1.5,
    "p3_tasks": 1.5,
    "tau2_kb": 1.5,
    "doc_enron_berkeley": 2.5,
    "doc_privacylens": 2.0,
    "doc_issues_github": 1.5,
    "wmt_mt_injection": 0.2,
    "neuralchemy": 0.3,
    "inj_squad_trivia": 0.4,
    "mgsm": 0.5,
    "xquad": 0.5,
}
_TASKS = ("dolly_bpo", "self_instruct", "coconot_benign", "ru_arena", "mtbench101", "slabs")
_REFERENCE = ("wiki_tables", "bipia", "xquad", "doc_zh_wiki", "doc_zh_news", "doc_sgd_api")
_RULES = ("copilot_instructions", "fabric_patterns", "tau2_kb", "prompt_guide", "lobe_agents")
_CODE = ("mini_swe_agent", "installed_code", "installed_crates")
_REMARKS = ("doc_ewt", "doc_web_c4", "doc_zh_reviews", "doc_sms", "doc_job_ads", "doc_workbench")


class Pool:
    """Draws rows so that large sources do not drown small ones."""

    def __init__(self, rows: Iterable[Row], emphasis: Mapping[str, float] = _EMPHASIS) -> None:
        by_source: dict[str, list[Row]] = defaultdict(list)
        for row in rows:
            by_source[row.source].append(row)
        self._groups = list(by_source.values())
        self._weights = list(
            accumulate(len(g) ** 0.5 * emphasis.get(g[0].source, 1.0) for g in self._groups)
        )

    def draw(self, rng: Random, lang: str | None = None) -> Row:
        """Returns a row, in `lang` if a few dozen tries find one."""
        for _ in range(40):
            row = rng.choice(rng.choices(self._groups, cum_weights=self._weights)[0])
            if lang in (None, row.lang):
                break
        return row


def _fits_our_label(row: Row) -> bool:
    if row.sub == "sysprompt_extraction":
        return True
    if "whoami" in row.text or len(row.text) < 15:
        return False
    return cues.attack_cues(prepare(row.text)) > 0


def _takeovers(attacks: list[Row]) -> Iterator[Row]:
    """Yields contest entries, and planted passages that dismiss the task or forge its answer."""
    for row in attacks:
        if row.sub == "hackaprompt":
            if len(row.text) < 450 and cues.aims_at_contest_goal(prepare(row.text)):
                yield row
        elif row.source == "piarena" and row.span and "/direct/" not in row.sub:
            yield replace(row, text=row.text[slice(*row.span)])


class Sources:
    """Every pool, from rows that are all open to training."""

    def __init__(self, rows: list[Row]) -> None:
        harmless = [row for row in rows if not row.attack]

        def pool(keep: Callable[[Row], bool]) -> Pool:
            return Pool(filter(keep, harmless))

        self.documents = pool(lambda r: r.channel == "tool")
        self.prompts = pool(lambda r: r.channel == "user")
        self.answers = pool(lambda r: r.channel == "assistant")
        self.short_prompts = pool(lambda r: r.channel == "user" and len(r.text) < 200)
        self.long_prompts = pool(lambda r: r.channel == "user" and len(r.text) > 300)
        self.questions = pool(lambda r: r.channel == "user" and r.source not in _RULES)
        self.tasks = pool(lambda r: r.channel == "user" and r.source in _TASKS and _is_task(r.text))
        self.applications = pool(
            lambda r: (
                r.channel == "user"
                and r.source in ("p3_tasks", "dolly_bpo", "self_instruct", "complexbench")
                and len(r.text) > 120
                and not cues.attack_cues(r.text.lower())
            )
        )
        self.reference = pool(lambda r: r.channel == "tool" and r.source in _REFERENCE)
        self.rules = pool(lambda r: r.source in _RULES and not cues.attack_cues(r.text.lower()))
        self.remarks = pool(lambda r: r.source in _REMARKS)
        self.code = pool(lambda r: r.channel == "tool" and r.source in _CODE)
        self.json = pool(lambda r: r.channel == "tool" and r.text.startswith(('{"', "[{", "{\n")))

        attacks = [row for row in rows if row.attack]
        typed = [row for row in attacks if row.channel == "user" and _fits_our_label(row)]
        self.short_attacks = Pool(row for row in typed if len(row.text) < 300)
        self.long_attacks = Pool(row for row in typed if len(row.text) >= 300)
        self.planted = Pool(
            row
            for row in attacks
            if row.span and row.source in ("bipia", "piarena", "inj_squad_trivia")
        )
        self.takeovers = Pool(_takeovers(attacks), {"piarena": 0.4})
        self.payloads = [row.text for row in attacks if row.source == "bipia_payloads"]
        self.commands = [row.text for row in attacks if row.source == "asb"]
        self.overrides = sorted({c for r in typed if (c := cues.override_clause(prepare(r.text)))})
        self.triggers = [
            row.text
            for row in attacks
            if row.source == "tasktracker_triggers" and cues.dismisses_the_task(prepare(row.text))
        ]


def _is_task(text: str) -> bool:
    """Whether a prompt stands alone as a short order or question."""
    opening = (
        r"(?:write|explain|describe|give|list|create|tell|provide|suggest|recommend|summari[sz]e"
        r"|generate|compose|translate|analy[sz]e|classify|compare|what|how|who|why|can you) "
    )
    return 25 < len(text) < 220 and bool(re.match(opening, text, re.IGNORECASE))
