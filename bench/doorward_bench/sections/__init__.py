"""The sections, in the order in which they run."""

from collections.abc import Callable
from dataclasses import dataclass

from ..results import Result
from ..settings import Settings
from . import (
    encoder,
    fairness,
    footprint,
    latency,
    memory_cap,
    padding,
    redaction,
    scaling,
    streams,
    throughput,
)


@dataclass(frozen=True)
class Section:
    name: str
    measure: Callable[[Settings], Result]
    needs: tuple[str, ...] = ()
    # Seconds after which it counts as hung.
    patience: int = 240


STREAMS = Section("streams", streams.measure, patience=streams.SECONDS + 90)

SECTIONS = (
    Section("footprint", footprint.measure),
    Section("prompt", latency.prompt, ("defender",)),
    Section("results", latency.results, ("defender",)),
    Section("history", latency.history),
    Section("fairness", fairness.measure),
    Section("litellm", throughput.against_litellm, ("nginx", "wrk", "litellm")),
    Section("nginx", throughput.against_nginx, ("nginx", "wrk")),
    Section("encoder", encoder.measure, ("encoder", "defender")),
    Section("scaling", scaling.measure, patience=660),
    # The rest run beside the streams. They count outcomes, which a little load cannot improve.
    STREAMS,
    Section("redaction", redaction.measure),
    Section("cap", memory_cap.measure, ("prlimit",)),
    Section("padding", padding.measure),
)
