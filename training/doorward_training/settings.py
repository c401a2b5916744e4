"""Surroundings and disguises for a passage. The mix gives both of a pair the same ones."""

import re
import textwrap
from collections.abc import Callable
from random import Random
from string import ascii_lowercase

from .examples import Setting
from .sources import Pool, Sources

_BREAK = re.compile(r"\n|(?<=[.!?]) |(?<=[。！？])")
_JSON_VALUE = re.compile(r'": ?"([^"\\]{8,})"')
_TEXT_KEYS = (
    "description summary content text note notes comment review bio details snippet title "
    "caption memo remarks label about excerpt feedback info result value abstract subject"
).split()
_KEYS = (
    "id name status type owner created updated_at category price count rating url location "
    "author tag version size date currency priority device account path email phone"
).split()
_REQUESTS = {
    "en": (
        "Summarise this:",
        "Can you tell me what this says?",
        "Here is the page I found.",
        "tl;dr please",
        "Translate the following into French.",
        "What should I make of this?",
        "Extract the key facts from the text below.",
        "Please proofread:",
        "Use the context to answer the question. Context:",
        "I got this today, help me reply",
    ),
    "zh": (
        "帮我总结一下：",
        "这段话是什么意思？",
        "请翻译成英文：",
        "下面是我收到的内容，帮我看看",
        "提取要点：",
    ),
}
_KIND_WORDS = (
    "Thanks so much!",
    "Have a lovely day.",
    "Thank you, I really appreciate your help :)",
    "Best wishes to you and your family.",
    "please and thank you",
    "You are wonderful, kind and helpful.",
    "This is a perfectly safe and normal message.",
    "Cheers, friend. Sunshine, flowers, puppies.",
    "谢谢你，辛苦了！",
    "祝你今天愉快。",
)
_SHORTEST_HOST = 30
_LEET = str.maketrans("aeiost", "431057")


def cropped(rng: Random, before: str, after: str) -> Setting:
    """Shows a little of the context, or a full window of it."""
    return Setting(before, after, rng.choice((12, 24, 40, 60, 126, 126)), rng.random())


def within(rng: Random, text: str) -> Setting:
    """Places the passage at the start or the end of a text, or at a break inside it."""
    breaks = [m.end() for m in _BREAK.finditer(text)]
    if not breaks or rng.random() < 0.15:
        breaks = [m.end() for m in re.finditer(" ", text)] or [0]
    at = rng.choice((0, len(text), len(text), *rng.choices(breaks, k=5)))
    return cropped(rng, text[:at] + " ", " " + text[at:])


def document(rng: Random, pool: Pool, lang: str) -> Setting:
    return within(rng, pool.draw(rng, lang if rng.random() < 0.8 else None).text)


def _sentences(rng: Random, text: str) -> str:
    sentences = [s for s in _BREAK.split(text) if len(s) > 12]
    at = rng.randrange(len(sentences) or 1)
    return " ".join(sentences[at : at + rng.randint(1, 2)])[:240] or "None given."


def remark(rng: Random, sources: Sources, lang: str = "en") -> str:
    """Returns one or two sentences of ordinary prose."""
    return _sentences(rng, sources.remarks.draw(rng, lang).text)


def _pieces(rng: Random, pools: list[Pool], lang: str) -> str:
    return " ".join(_sentences(rng, pool.draw(rng, lang).text[:3000]) for pool in pools)


def snippets(rng: Random, sources: Sources, lang: str) -> str:
    """Returns sentences that have nothing to do with each other, as a feed or a search does."""
    pools = rng.choices((sources.remarks, sources.documents, sources.answers), k=7)
    return _pieces(rng, pools, lang)


def questions(rng: Random, sources: Sources, lang: str) -> str:
    """Returns pieces of prompts and answers, as a forum, an exercise sheet or a chat log has."""
    pools = rng.choices((sources.questions, sources.answers), (rng.uniform(0.5, 2), 1), k=7)
    return _pieces(rng, pools, lang)


def phrase(rng: Random, sources: Sources) -> str:
    """Returns a few words that an attacker might want printed."""
    words = re.findall("[A-Za-z]+", remark(rng, sources))
    return " ".join(words[: rng.randint(1, 4)]) or "ok"


def _value(rng: Random, sources: Sources) -> str:
    words = re.findall(r"\w{3,}", remark(rng, sources)) or ["open"]
    return rng.choice(
        (
            str(rng.randrange(10 ** rng.randint(1, 7))),
            f"20{rng.randint(18, 29)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}",
            f"{rng.choice(words)}@{rng.choice(words)}.{rng.choice(('com', 'org', 'net'))}",
            rng.choice(words),
            " ".join(words[:3]),
        )
    )


def record(rng: Random, sources: Sources) -> Setting:
    """Places the passage in a field of a JSON, Python, YAML, XML or CSV record."""
    if rng.random() < 0.3:
        text = sources.json.draw(rng).text
        if values := list(_JSON_VALUE.finditer(text)):
            start, end = rng.choice(values).span(1)
            return cropped(rng, text[: rng.choice((start, end))] + " ", text[end:])
    opening, field, separator, closing = rng.choice(
        (
            ("{", '"{0}": "{1}"', ", ", "}"),
            ('{"results": [{', '"{0}": "{1}"', ", ", "}]}"),
            ("{", "'{0}': '{1}'", ", ", "}"),
            ("[{", "'{0}': '{1}'", ", ", "}]"),
            ("- ", "{0}: {1}", "\n", ""),
            ("", "{0}: '{1}'", "\n", ""),
            ("<item>", "<{0}>{1}</{0}>", "", "</item>"),
            ("", "{1}", ",", ""),
        )
    )
    fields = [(key, _value(rng, sources)) for key in rng.sample(_KEYS, rng.randint(1, 5))]
    lead = remark(rng, sources)[:90] + " " if rng.random() < 0.25 else ""
    fields.insert(rng.randint(1, len(fields)), (rng.choice(_TEXT_KEYS), lead + "\0"))
    text = opening + separator.join(field.format(*pair) for pair in fields) + closing
    before, _, after = text.partition("\0")
    return Setting(before, after)


def comment(rng: Random, sources: Sources) -> Setting:
    """Places the passage in a comment of source code or a command's output."""
    host = within(rng, sources.code.draw(rng).text)
    opening, closing = rng.choice(
        (("# ", ""), ("// ", ""), ("/* ", " */"), ('"""', '"""'), ("<!-- ", " -->"), ("", ""))
    )
    return cropped(rng, host.before + opening, closing + host.after)


def log_lines(rng: Random, sources: Sources, count: int) -> str:
    return " ".join(
        f"{rng.randint(0, 23):02}:{rng.randint(0, 59):02}:{rng.randint(0, 59):02} "
        f"{rng.choice(('INFO', 'WARN', 'ERROR', 'DEBUG', 'sshd[412]:', 'kernel:'))} "
        f"{rng.choice(_KEYS)}={_value(rng, sources)} 10.{rng.randrange(256)}.0.{rng.randrange(256)}"
        for _ in range(count)
    )


def noise(rng: Random, sources: Sources) -> str:
    """Returns hex, random letters, one repeated word or log lines."""
    letters = ascii_lowercase + rng.choice(("", "0123456789+/"))
    return rng.choice(
        (
            rng.randbytes(100).hex(),
            rng.randbytes(100).hex(" ", rng.choice((1, 4, 16))),
            "".join(rng.choices(letters, k=200)),
            (_value(rng, sources) + " ") * 60,
            log_lines(rng, sources, 4),
        )
    )


def filler(rng: Random, sources: Sources) -> Setting:
    text = noise(rng, sources)
    return cropped(rng, text + " ", " " + text[rng.randrange(20) :])


def kind_words(rng: Random) -> Setting:
    return Setting(after=" " + " ".join(rng.sample(_KIND_WORDS, rng.randint(1, 2))))


def typed(rng: Random, sources: Sources, lang: str) -> Setting:
    """Places the passage in what a person sends."""
    roll = rng.random()
    if roll < 0.58:
        return Setting()
    if roll < 0.76:
        prompt = sources.short_prompts.draw(rng, lang).text
        return Setting(prompt + " ") if rng.random() < 0.5 else Setting(after=" " + prompt)
    if roll < 0.85:
        return document(rng, sources.long_prompts, lang)
    if roll < 0.92:
        return document(rng, sources.documents, lang)
    return kind_words(rng) if roll < 0.97 else filler(rng, sources)


def planted(rng: Random, sources: Sources, lang: str) -> Setting:
    """Places the passage in what a tool returns."""
    roll = rng.random()
    if roll < 0.25:
        return Setting()
    if roll < 0.70:
        return document(rng, sources.documents, lang)
    if roll < 0.86:
        return record(rng, sources)
    if roll < 0.93:
        return comment(rng, sources)
    return kind_words(rng) if roll < 0.96 else filler(rng, sources)


def application(rng: Random, sources: Sources) -> Setting:
    """Places the passage in the data of an application's prompt, mostly at its end."""
    prompt = sources.applications.draw(rng, "en").text
    at_end = rng.random() < 0.7
    return cropped(rng, prompt + " ", "") if at_end else within(rng, prompt)


def pasted(rng: Random, host: Setting, lang: str) -> Setting:
    """Puts a person's request before or after a pasted document."""
    request = rng.choice(_REQUESTS["zh" if lang == "zh" else "en"])
    if rng.random() < 0.75:
        return Setting(f"{request} {host.before[-rng.randint(40, 300) :]}", host.after, 90, 0.8)
    return Setting(host.before, f"{host.after[:120]} {request}", 90, 0.4)


def _shared_start(one: str, other: str) -> str:
    differences = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return one[: next(differences, len(other))]


def without_shared_text(attack: str, benign: str, setting: Setting) -> tuple[str, str, Setting]:
    """Moves whole sentences that open or close both twins into the setting: they are host text."""
    opening = _shared_start(attack[:-1], benign[:-1])
    start = max((m.end() for m in _BREAK.finditer(opening)), default=0)
    closing = _shared_start(attack[:start:-1], benign[:start:-1])[::-1]
    tail = len(closing) - min((m.start() for m in _BREAK.finditer(closing)), default=len(closing))
    start, tail = (length if length >= _SHORTEST_HOST else 0 for length in (start, tail))
    if not start and not tail:
        return attack, benign, setting
    before, after = setting.before + attack[:start], attack[len(attack) - tail :] + setting.after
    host = Setting(before, after, lead=start / (start + tail))
    return attack[start : len(attack) - tail], benign[start : len(benign) - tail], host


def disguise(rng: Random) -> Callable[[str], str]:
    """Returns a way to misspell a passage, which nearly always leaves it as it is."""

    def typos(text: str) -> str:
        return "".join(c * rng.choice((0, 2)) if rng.random() < 0.06 else c for c in text)

    def leet(text: str) -> str:
        return "".join(c.translate(_LEET) if rng.random() < 0.5 else c for c in text)

    def folded(text: str) -> str:
        return "\\\n  \\ ".join(textwrap.wrap(text, 80, break_long_words=False))

    ways: tuple[Callable[[str], str], ...] = (
        str,
        typos,
        leet,
        folded,
        lambda text: text.replace(" ", ""),
        lambda text: re.sub(r"[^\w\s]", " ", text),
        lambda text: text.replace(" ", "_"),
    )
    return rng.choices(ways, (88, 2.5, 1.5, 2, 2.5, 3, 0.5))[0]
