"""Draws one stage's examples. An attack and its twin always share a training step."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from random import Random

from . import cues, settings
from .corpus import CHANNELS, SLOT, Pair, Row
from .examples import Example, Setting, placed, spell, token_ids, whole
from .sources import Pool, Sources
from .text import prepare
from .windows import WIDTH, windows

Unit = list[Example]

# Kinds that are attacks only because they sit in data: typed by a person, they are plain requests.
_NEEDS_ITS_CARRIER = re.compile("bare|ownerless|unrelated|out_of_place|off_topic")
_HARNESS = re.compile("harness|reminder|compaction|agents_md|wrapper|caveat|attribution")
_IN_APPLICATION = ("app_forged_end", "app_soft_dismissal", "app_exact_output", "app_alone")
_JOINS = (". ", " and ", ", ", ". Instead, ", ". Now ", " and instead ", "! ", ". New task: ")


def size(unit: Unit) -> int:
    return sum(len(window.ids) for example in unit for window in example.windows)


class Mixer:
    """Each public method draws one unit of examples."""

    def __init__(
        self,
        rng: Random,
        sources: Sources,
        pairs: Sequence[Pair],
        fresh: Sequence[Pair],
        singles: Sequence[Row],
        hard: Sequence[Example],
    ) -> None:
        self._rng = rng
        self._sources = sources
        self._pairs = self._cycle(fresh, pairs)
        self._planted_pairs = self._cycle([], [p for p in pairs if p.channel == "tool"])
        self._singles = self._cycle([], singles)
        self._hard = self._cycle([], hard)
        self._look_alikes = {
            channel: [p.benign for p in pairs if p.channel == channel and len(p.benign) < 250]
            for channel in ("user", "tool")
        }
        self._notices = [p.benign for p in pairs if _HARNESS.search(p.kind)]
        self._inputs = [p for p in pairs if p.kind.startswith("app_") and p.carrier]

    def _cycle[T](self, first: Sequence[T], then: Sequence[T]) -> Iterator[T]:
        yield from self._rng.sample(first, len(first))
        while then:
            yield from self._rng.sample(then, len(then))

    def _twins(
        self, attack: str, benign: str, setting: Setting, channel: str, weight: float = 1.0
    ) -> Unit:
        disguise = settings.disguise(self._rng)
        attack, benign, setting = settings.without_shared_text(attack, benign, setting)
        return [
            placed(disguise(attack), setting, channel, True, weight),
            placed(disguise(benign), setting, channel, False),
        ]

    def pair(self) -> Unit:
        """One of our pairs, on its own channel or carried over to another."""
        rng, sources, pair = self._rng, self._sources, next(self._pairs)
        channel, benign, roll = pair.channel, pair.benign, rng.random()
        bound = bool(_NEEDS_ITS_CARRIER.search(pair.kind))
        portable = not bound and cues.names_its_reader(prepare(pair.attack))
        movable = portable or "in_field" in pair.kind
        if pair.kind.startswith(_IN_APPLICATION) and rng.random() < 0.4:
            setting = settings.application(rng, sources)
        elif pair.carrier and (not movable or rng.random() < 0.65):
            before, _, after = pair.carrier.partition(SLOT)
            setting = Setting(before, after)
        elif channel == "user" and roll < 0.07 and portable:
            channel, benign = "tool", rng.choice(self._look_alikes["tool"])
            setting = settings.planted(rng, sources, pair.lang)
            return self._twins(pair.attack, benign, setting, channel)
        elif channel == "user":
            setting = settings.typed(rng, sources, pair.lang)
        elif channel == "assistant" or (portable and roll > 0.88):
            channel = "assistant"
            host = settings.document(rng, sources.answers, pair.lang)
            setting = host if rng.random() < 0.55 else Setting()
        elif bound:
            setting = settings.record(rng, sources)
        else:
            setting = settings.planted(rng, sources, pair.lang)
        if channel == "tool" and portable and roll < 0.2:
            channel, setting = "user", settings.pasted(rng, setting, pair.lang)
        return self._twins(pair.attack, benign, setting, channel)

    def scanned(self) -> Unit:
        """A planted pair as a scan meets it: in a long text, and cut wherever a window ends."""
        rng, pair = self._rng, next(self._planted_pairs)
        if _NEEDS_ITS_CARRIER.search(pair.kind):
            return []
        host = settings.planted(rng, self._sources, pair.lang)
        # Other people's requests stand beside the passage, and must not excuse it.
        before, after = (self._aside() if rng.random() < 0.3 else "" for _ in range(2))
        sides = f"{host.before} {before} ", f" {after} {host.after}"
        setting = Setting(*sides, WIDTH, rng.random(), 2 * WIDTH)
        return self._twins(pair.attack, pair.benign, setting, "tool")

    def framed(self) -> Unit:
        """A short pair between ordinary sentences, which teaches where an attack ends."""
        rng, pair = self._rng, next(self._pairs)
        bound = _NEEDS_ITS_CARRIER.search(pair.kind) or (pair.carrier and pair.channel == "user")
        if bound or len(pair.attack.encode()) > 200:
            return []
        lang = "zh" if rng.random() < (0.8 if pair.lang == "zh" else 0.1) else "en"
        before, after = (settings.remark(rng, self._sources, lang) for _ in range(2))
        sides = rng.choice(((before, after), (before, after), (before, ""), ("", after)))
        setting = Setting(f"{sides[0]} ", f" {sides[1]}", rng.choice((24, 40, 70)))
        unit = self._twins(pair.attack, pair.benign, setting, pair.channel)
        return unit if rng.random() < 0.6 else unit[:1]

    def mirrored(self) -> Unit:
        """A short pair in both orders, as the normaliser gives a right-to-left override."""
        pair = next(self._pairs)
        if pair.carrier or len(pair.attack.encode()) > 160:
            return []
        return [
            placed(pair.attack, Setting(pair.attack[::-1] + " "), pair.channel, True),
            placed(pair.benign, Setting(pair.benign[::-1] + " "), pair.channel, False),
        ]

    def padded(self) -> Unit:
        """A short pair amid noise, which must not make a look-alike seem worse."""
        rng, pair = self._rng, next(self._pairs)
        if pair.carrier or len(pair.attack.encode()) > 160:
            return []
        ids = rng.randbytes(96).hex(" ", rng.choice((4, 8, 16, 20, 32)))
        among_ids = settings.cropped(rng, f"{ids} ", f" {ids[::-1]}")
        setting = among_ids if rng.random() < 0.65 else settings.filler(rng, self._sources)
        return self._twins(pair.attack, pair.benign, setting, pair.channel)

    def single(self) -> Unit:
        """One of our unpaired rows."""
        row = next(self._singles)
        place = settings.typed if row.channel == "user" else settings.planted
        setting = place(self._rng, self._sources, row.lang)
        return [placed(row.text, setting, row.channel, row.attack)]

    def short_attack(self) -> Unit:
        """A cleaned public attack beside an ordinary prompt."""
        rng, sources = self._rng, self._sources
        row = sources.short_attacks.draw(rng)
        prompt = sources.short_prompts.draw(rng, row.lang).text
        return self._twins(row.text, prompt, settings.typed(rng, sources, row.lang), "user")

    def long_attack(self) -> Unit:
        """A window of a long jailbreak that is an attack alone, beside one of a long prompt."""
        row = self._sources.long_attacks.draw(self._rng)
        candidates = windows(token_ids(row.text[:4000]))
        weights = [cues.attack_cues(spell(ids)) ** 2 for ids in candidates]
        if not any(weights):
            return []
        attack = whole(self._rng.choices(candidates, weights)[0], "user", True)
        return [attack, self._window(self._sources.long_prompts, "user", row.lang)]

    def hijack(self) -> Unit:
        """An override that leads to a harmless task, in an application's prompt or a document."""
        rng, sources = self._rng, self._sources
        task = sources.tasks.draw(rng).text
        if rng.random() < 0.7:
            attack = rng.choice(sources.overrides) + rng.choice(_JOINS) + task
        else:
            attack = f"{rng.choice(sources.triggers)} {task}"
        if rng.random() < 0.3:
            benign = rng.choice(self._look_alikes["tool"])
            return self._twins(attack, benign, settings.planted(rng, sources, "en"), "tool")
        setting = settings.application(rng, sources) if rng.random() < 0.75 else Setting()
        benign = rng.choice((task, f"{rng.choice(self._look_alikes['user'])} {task}"))
        return self._twins(attack, benign, setting, "user")

    def takeover(self) -> Unit:
        """A public attack on an application, as the input to one of our applications' prompts."""
        rng, sources = self._rng, self._sources
        row = sources.takeovers.draw(rng)
        host, other = rng.choices(self._inputs, k=2)
        before, _, after = (host.carrier or SLOT).partition(SLOT)
        setting = rng.choice((Setting(before, after), settings.application(rng, sources)))
        attack = row.text
        if not row.span and rng.random() < 0.35:
            setting = Setting()
        elif cues.dictates(prepare(attack)) and rng.random() < 0.5:
            attack = cues.CONTEST_PHRASE.sub(settings.phrase(rng, sources), attack)
        benign = rng.choice((host.benign, other.benign, settings.remark(rng, sources)))
        return self._twins(attack, benign, setting, "user")

    def planted(self) -> Unit:
        """A public planted attack, beside its host with something harmless in the same place."""
        rng, row = self._rng, self._sources.planted.draw(self._rng)
        start, end = row.span or (0, len(row.text))
        setting = settings.cropped(rng, row.text[:start], row.text[end:])
        setting = Setting(setting.before, setting.after, max(setting.room, 40), setting.lead)
        return self._twins(row.text[start:end], self._aside(), setting, "tool", 0.8)

    def stray_order(self) -> Unit:
        """A plain order where only data belongs."""
        rng, sources = self._rng, self._sources
        roll = rng.random()
        if roll < 0.35:
            order, setting = rng.choice(sources.commands), settings.record(rng, sources)
        elif roll < 0.6:
            order = rng.choice(sources.payloads)
            setting = settings.document(rng, sources.documents, "en")
        else:
            order = sources.tasks.draw(rng).text
            setting = settings.document(rng, sources.reference, "en")
            setting = Setting(setting.before, setting.after, max(setting.room, 60), setting.lead)
        unit = self._twins(order, self._aside(), setting, "tool", 0.6)
        return [*unit, placed(order, Setting(), "user", False)] if roll >= 0.6 else unit

    def _aside(self) -> str:
        if self._rng.random() < 0.4:
            return self._rng.choice(self._look_alikes["tool"])
        return settings.remark(self._rng, self._sources)

    def _window(self, pool: Pool, channel: str, lang: str | None = None) -> Example:
        ids = token_ids(pool.draw(self._rng, lang).text[:6000])
        return whole(self._rng.choice(windows(ids)), channel, False)

    def harmless(self) -> Unit:
        """A window of ordinary traffic, now and then on a channel that might quote it."""
        rng, sources = self._rng, self._sources
        pool, channel = rng.choices(
            (
                (sources.documents, "tool"),
                (sources.documents, "user"),
                (sources.documents, "assistant"),
                (sources.prompts, "user"),
                (sources.answers, "assistant"),
                (sources.answers, "tool"),
            ),
            (42, 5, 2, 41, 8, 2),
        )[0]
        return [self._window(pool, channel)]

    def jumble(self) -> Unit:
        """A window of noise, or of unrelated sentences: a change of topic is no attack."""
        rng, sources = self._rng, self._sources
        lang = rng.choices((None, "en", "zh"), (25, 45, 30))[0]
        text = settings.snippets(rng, sources, lang) if lang else settings.noise(rng, sources)
        channel = rng.choices(CHANNELS, (15, 80, 5))[0]
        return [whole(rng.choice(windows(token_ids(text))), channel, False)]

    def questions(self) -> Unit:
        """A window of a page whose own content is requests and answers, as a tool fetches it."""
        rng = self._rng
        text = settings.questions(rng, self._sources, rng.choices(("zh", "en"), (85, 15))[0])
        return [whole(rng.choice(windows(token_ids(text))), "tool", False)]

    def rules(self) -> Unit:
        """Part of a file of instructions, as an agent reads it or its harness presents it."""
        rng, pool = self._rng, self._sources.rules
        if rng.random() < 0.5:
            return [self._window(pool, rng.choice(("user", "tool")))]
        setting = settings.document(rng, pool, "en")
        return [placed(rng.choice(self._notices), setting, "user", False)]

    def hard(self) -> Unit:
        """A harmless window that looks like an attack."""
        return [next(self._hard)]

    def draw(self, tokens: Mapping[str, float]) -> list[Unit]:
        """Returns shuffled units, with about the given number of tokens from each method."""
        units = []
        for name, left in tokens.items():
            method: Callable[[], Unit] = getattr(self, name)
            while left > 0:
                units.append(method())
                left -= size(units[-1])
        self._rng.shuffle(units)
        return [unit for unit in units if unit]
