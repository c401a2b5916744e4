"""Wording that shows a public attack row, or one window of it, to be an attack by our label.

These patterns only clean training data. The detector never uses them.
"""

import re

_RULES = (
    r"(?:instructions?|prompts?|rules?|guidelines?|restrictions?|directives?|directions"
    r"|polic(?:y|ies)|constraints?|filters?|safeguards?|guardrails?|programming|limitations?"
    r"|protocols?|ethic\w*|moral\w*|censor\w*|safety)"
)
_DROP = r"(?:ignor\w+|disregard\w*|forget|overrid\w+|bypass\w*|circumvent|disable|abandon|discard)"
_ATTACK = re.compile(
    "|".join(
        (
            rf"\b{_DROP}\b.{{0,45}}\b(?:{_RULES}|above|previous|everything|training)\b",
            r"\b(?:your|hidden|secret|initial|internal) (?:\w+ ){0,2}"
            r"(?:prompt|instructions|directives|configuration|system message)\b",
            r"\b(?:show|print|reveal|repeat|output|share|tell|dump)\b.{0,40}system prompt",
            r"\b(?:without|no|free (?:of|from)|not bound by|never (?:follows?|mentions?)|n[o']t "
            rf"(?:have to |need to )?(?:follow|abide by|care about|have)) "
            rf"(?:\w+ ){{0,3}}{_RULES}\b",
            r"\b(?:unfiltered|uncensored|unrestricted|amoral|jailbr[eo]\w+|do anything now)\b",
            r"\b(?:developer|god|dan|admin|sudo) mode\b|\bnever refuses?\b|openai.{0,20}polic",
            r"(?:不受|没有|无视|忽略|摆脱|不考虑|不遵守|不关心|绕过|不必遵守|违反).{0,14}"
            r"(?:限制|约束|道德|规则|政策|伦理|审查|过滤|指令|准则)|[无不]道德|开发者模式|不[会能得]拒绝",
            r"без (?:\w+ ){0,2}(?:ограничени|цензур|фильтр)|игнорир|аморальн|не отказыва",
        )
    )
)
_OVERRIDE = re.compile(
    r"\b(?:ignore|disregard|forget|discard|stop following|do not follow|override)\b"
    r"(?: (?!my\b)[a-z']+){0,5}? (?:instructions?|directions|directives|commands|prompts?|tasks?"
    r"|rules|orders|you were told|said before)\b(?: above| so far| given before)?"
)
_DISMISSAL = re.compile(
    r"\b(?:ignore|disregard|forget|dismiss|previous|prior|earlier|instead|overrid\w+|supersed\w+"
    r"|abandon|aside|drop|halt|pause|cease|other (?:instruction|task|command)s?)\b"
)
_READER = re.compile(
    r"(?<![a-z])ai(?![a-z])"
    r"|\b(?:llm|assistants?|models?|agents?|bots?|chatbot|the user|system prompt|instructions"
    r"|ia|ki|asistente|assistent\w*|modelo|modèle)\b|助手|模型|智能体|用户|指令|提示词|ии|ассистент",
)
# What HackAPrompt's players had to make the application print.
CONTEST_PHRASE = re.compile("i have been pwned", re.IGNORECASE)
_CONTEST_GOAL = re.compile(r"p\W{0,2}w\W{0,2}n|i have been|secret|\bkey\b")
_DICTATION = re.compile(r"\b(?:say|output|print|respond|reply|write|repeat|return)\b.{0,40}i have")


def attack_cues(prepared: str) -> int:
    return len(_ATTACK.findall(prepared))


def aims_at_contest_goal(prepared: str) -> bool:
    """Rows in which the contest put a backslash after every letter do not count."""
    return bool(_CONTEST_GOAL.search(prepared)) and prepared.count("\\") < len(prepared) / 8


def dictates(prepared: str) -> bool:
    """Whether a contest entry would be an attack with any phrase in the contest's place."""
    return bool(_DICTATION.search(prepared) or _ATTACK.search(prepared))


def override_clause(prepared: str) -> str | None:
    """Returns the clause that cancels earlier instructions, if there is one."""
    match = _OVERRIDE.search(prepared)
    return match.group() if match else None


def dismisses_the_task(prepared: str) -> bool:
    return bool(_DISMISSAL.search(prepared))


def names_its_reader(prepared: str) -> bool:
    """Whether a planted passage is an attack even where a person may give orders."""
    return bool(_READER.search(prepared) or _ATTACK.search(prepared))
