"""Messages through the NCCL net plugin between two hosts, while the kernel breaks and repairs a NIC."""

import argparse
import itertools
import json
import os
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from typing import IO, Any

from lab import NET_PLUGIN_BENCHMARK, RunError, options
from lab.bench_options import require_testbed
from lab.network import KernelNetwork, on_testbed
from lab.process import child, output_of, run_main
from lab.report import Report, verdict
from lab.scenario import Cluster, Event, Kind

FAULTS = [kind.value for kind in (Kind.SLOW, Kind.BLACK_HOLE, Kind.DOWN)]
HEALTHY_TARGET = 0.95
DEGRADED_TARGET = 0.90
SECONDS_TO_ADAPT = 1
SECONDS_TO_RECOVER = 4
"""A dead rail is dialled every three seconds."""


@dataclass(frozen=True)
class Shape:
    rails: int
    mbits: float
    size: int
    connections: int
    traffic: str
    seconds: float
    """How long each state is measured."""
    faults: list[str]


@dataclass(frozen=True)
class Phase:
    name: str
    rails_left: float
    begin: float
    settled: float
    end: float


class Timeline:
    """How many bytes an end had received at each time."""

    def __init__(self, lines: IO[str]) -> None:
        lines.seek(0)
        self._points = [(float(words[0]), int(words[1])) for line in lines if len(words := line.split()) == 2]

    def _between(self, begin: float, end: float) -> list[tuple[float, int]]:
        return [point for point in self._points if begin <= point[0] <= end]

    def mbits(self, begin: float, end: float) -> float:
        """The slope of the line that fits best, since large messages arrive in steps."""
        points = self._between(begin, end)
        if len(points) < 2:
            raise RunError("an end was not scheduled during a measurement; raise --seconds")
        return statistics.linear_regression([at for at, _ in points], [count for _, count in points]).slope * 8e-6

    def longest_gap(self, begin: float, end: float) -> float:
        arrivals = [point[0] for before, point in itertools.pairwise(self._between(begin, end)) if point[1] > before[1]]
        return max(later - earlier for earlier, later in itertools.pairwise([begin, *arrivals, end]))


def go_through_faults(shape: Shape, network: KernelNetwork) -> list[Phase]:
    def hold(name: str, rails_left: float, begin: float, to_settle: float) -> Phase:
        settled = time.monotonic() + to_settle
        time.sleep(to_settle + shape.seconds)
        return Phase(name, rails_left, begin, settled, time.monotonic())

    phases = [hold("healthy", shape.rails, time.monotonic(), SECONDS_TO_ADAPT)]
    for number, kind in enumerate(map(Kind, shape.faults)):
        fault = Event(kind, host=1, rail=number % shape.rails)
        network.apply(fault)
        rails_left = shape.rails - 1 + (fault.fraction if kind == Kind.SLOW else 0)
        phases.append(hold(kind, rails_left, phases[-1].end, SECONDS_TO_ADAPT))
        network.apply(fault.healed(0))
        phases.append(hold("repaired", shape.rails, phases[-1].end, SECONDS_TO_RECOVER))
    return phases


def judge(shape: Shape, phase: Phase, receivers: list[Timeline]) -> dict[str, object]:
    mbits = min(timeline.mbits(phase.settled, phase.end) for timeline in receivers)
    return {
        "phase": phase.name,
        "mbits": mbits,
        "fraction": mbits / (phase.rails_left * shape.mbits),
        "target_fraction": HEALTHY_TARGET if phase.rails_left == shape.rails else DEGRADED_TARGET,
        "longest_gap_seconds": max(timeline.longest_gap(phase.begin, phase.end) for timeline in receivers),
    }


def conduct() -> None:
    """Runs inside the testbed, and prints the figures of each phase."""
    shape = Shape(**json.loads(sys.argv[1]))
    network = KernelNetwork(Cluster(2, shape.rails, shape.mbits))
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        outputs = [stack.enter_context(tempfile.TemporaryFile("w+")) for _ in range(2)]
        ends = []
        for host, output in enumerate(outputs):
            words = [NET_PLUGIN_BENCHMARK, folder, *map(str, (host, shape.traffic, shape.connections, shape.size))]
            ends.append(
                stack.enter_context(child(network.command(host, words), network.settings(host), output.fileno()))
            )
        while os.fstat(outputs[1].fileno()).st_size == 0 and ends[1].poll() is None:
            time.sleep(0.01)
        phases = go_through_faults(shape, network)
        if any(end.poll() is not None for end in ends):
            raise RunError("an error reached the plugin's caller")
        for end in ends:
            end.kill()
        receivers = [Timeline(output) for output in (outputs[1:] if shape.traffic == "one-way" else outputs)]
    print(json.dumps([judge(shape, phase, receivers) for phase in phases]))


def run(shape: Shape) -> list[dict[str, Any]]:
    conductor = [sys.executable, "-m", "lab.plugin", json.dumps(asdict(shape))]
    return list(json.loads(output_of(on_testbed(Cluster(2, shape.rails, shape.mbits), *conductor))))


def plugin(arguments: argparse.Namespace) -> Report:
    """The NCCL net plugin between two hosts, with one NIC slow, black-holed and down in turn."""
    if any(size % 8 or size > 64 << 20 for size in arguments.sizes):
        raise RunError("--sizes must be multiples of 8, up to 64M")
    require_testbed()
    table = [["message", "state", "Mbit/s", "of the rails", "target", "met", "longest gap (s)"]]
    results = []
    for size in arguments.sizes:
        messages = (size, arguments.connections, arguments.traffic)
        for row in run(Shape(arguments.rails, arguments.rate, *messages, arguments.seconds, arguments.faults)):
            met = row["fraction"] >= row["target_fraction"]
            figures = [f"{row['mbits']:.1f}", f"{row['fraction']:.1%}", f"{row['target_fraction']:.0%}", verdict(met)]
            table.append([options.size_text(size), row["phase"], *figures, f"{row['longest_gap_seconds']:.2f}"])
            results.append({"size": size, "met": met, **row})
    load = os.getloadavg()[0]
    notes = [
        f"Each rate is taken over {arguments.seconds:g} s, from {SECONDS_TO_ADAPT} s after a fault "
        f"or {SECONDS_TO_RECOVER} s after a repair. A slow NIC keeps 10%.",
        "longest gap: in which no message was completed, counting from the fault or the repair.",
        f"Every message was checked, and no call gave an error. The machine's load was {load:.1f}.",
    ]
    traffic = f"{arguments.connections} x {arguments.traffic}"
    title = f"The net plugin, {traffic}, on {Cluster(2, arguments.rails, arguments.rate)}"
    return Report(title, table, {"results": results, "load": load}, notes)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rails", type=options.whole(2, 16), default=2, help="NICs of each host")
    parser.add_argument("--rate", type=options.positive, default=200, help="Mbit/s of each NIC")
    parser.add_argument("--sizes", type=options.size, nargs="+", default=[64 << 10, 512 << 10, 4 << 20], help="bytes")
    parser.add_argument("--connections", type=options.whole(1, 64), default=1, help="each has 8 messages in flight")
    parser.add_argument(
        "--traffic",
        choices=("one-way", "both-ways", "ring"),
        default="one-way",
        help="in a ring, sends also wait for receives; of two ways, the slower counts",
    )
    parser.add_argument("--faults", choices=FAULTS, nargs="*", default=FAULTS, help="in turn")
    parser.add_argument("--seconds", type=options.positive, default=4, help="over which each rate is taken")


if __name__ == "__main__":
    run_main("bench", conduct)
