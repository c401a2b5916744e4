"""Time until ready, and resident memory."""

from statistics import median

from .. import texts
from ..client import Client, typed
from ..results import Result, duration, megabytes, met
from ..servers import gateway, mock
from ..settings import MB, Settings


def measure(settings: Settings) -> Result:
    starts, prompts = settings.pick(5, 1), texts.prompts(settings.pick(100, 3))
    ready = []
    for _ in range(starts):
        with gateway(settings) as server:
            ready.append(server.ready_seconds)
    with mock() as backend, gateway(settings, backend) as server:
        memory = {"Resident when ready": server.memory("VmRSS")}
        client = Client(server.port)
        for prompt in prompts:
            client.post(typed(prompt)).json()
        memory[f"Peak, from start-up through {len(prompts)} prompts"] = server.memory()
    seconds = median(ready)
    lines = [(f"Until `/ready`, median of {starts}", duration(seconds), "1 s", seconds < 1)]
    lines += [(name, megabytes(used), "300 MB", used < 300 * MB) for name, used in memory.items()]
    return Result(
        rows=[
            {"Measure": name, "doorward": value, "Target": f"under {target}", "Met": met(is_met)}
            for name, value, target, is_met in lines
        ]
    )
