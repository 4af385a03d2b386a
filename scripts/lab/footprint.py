"""What a communicator costs while it waits, and over a long life. Each rank is a process, on loopback."""

import argparse
import json
import statistics
import subprocess
import time
from pathlib import Path
from typing import Any

from lab import SHUNT, RunError, options
from lab.process import child
from lab.report import Report, verdict

BUILD = Path(SHUNT).parent.parent
EMULATOR = BUILD / "emulator"
PLACEMENTS = {"host": "within a host", "hosts": "between hosts"}
MOST_IDLE_PERCENT = 0.1
MOST_GROWTH_BYTES = 256 << 10
GRAPH_SETTLE_SECONDS = 16
"""The proxy polls for a graph's replay, and has slowed down fully by then."""
LATE_RANKS = 8


def run_ranks(ranks: int, program: str, *words: object, **settings: str) -> list[dict[str, Any]]:
    command = [SHUNT, "run", f"-n{ranks}", str(BUILD / "tests" / program), *map(str, words)]
    settings |= {"NCCL_SOCKET_IFNAME": "lo", "LD_LIBRARY_PATH": str(EMULATOR)}
    with child(command, settings, subprocess.PIPE) as process:
        output, _ = process.communicate()
    if process.returncode != 0:
        raise RunError(f"{' '.join(command[3:])} ended with status {process.returncode}")
    return [json.loads(line) for line in output.splitlines()]


def memories(arguments: argparse.Namespace) -> list[str]:
    has_emulator = (EMULATOR / "libshunt-cuda.so").exists()
    return [memory for memory in arguments.calls_on if memory == "host" or has_emulator]


def busiest(ranks: int, *words: object) -> float:
    return max(float(rank["percent"]) for rank in run_ranks(ranks, "footprint_benchmark", *words))


def idle(arguments: argparse.Namespace) -> Report:
    """The processor time of communicators that have made calls and now rest, and of ranks that wait for a late one."""
    table = [["state", "ranks", "calls on", "communicators", "% of a core", "each", f"under {MOST_IDLE_PERCENT}%"]]
    results = []
    for placement, where in PLACEMENTS.items():
        for memory in memories(arguments):
            for count in arguments.communicators:
                settle = GRAPH_SETTLE_SECONDS if memory == "graph" else 1
                percent = busiest(2, placement, "idle", memory, count, settle, arguments.seconds)
                results.append({"placement": placement, "calls_on": memory, "communicators": count, "percent": percent})
                figures = [f"{percent:.4f}", f"{percent / count:.4f}", verdict(percent / count < MOST_IDLE_PERCENT)]
                table.append([f"idle, {where}", "2", memory, str(count), *figures])
    waiting = {placement: busiest(LATE_RANKS, placement, "late", arguments.seconds) for placement in PLACEMENTS}
    for placement, percent in waiting.items():
        table.append(
            [f"one rank late, {PLACEMENTS[placement]}", str(LATE_RANKS), "host", "1", f"{percent:.4f}", "", ""]
        )
    title = f"Processor time of the busiest rank's process over {arguments.seconds:g} s; devices are EMULATED"
    return Report(title, table, {"results": results, "percent_while_waiting": waiting})


def growth_of(rank: dict[str, Any], figure: str) -> int:
    return int(max(sample[figure] for sample in rank["samples"]) - rank["samples"][0][figure])


def memory(arguments: argparse.Namespace) -> Report:
    """Memory over many all-reduces of 8 floats, with telemetry on and a swap every 100 calls."""
    table = [["ranks", "calls on", "calls", "swaps", "resident (KiB)", "growth", "of the heap", "descriptors", "flat"]]
    results = []
    for placement, where in PLACEMENTS.items():
        for kind in memories(arguments):
            calls = arguments.calls if kind == "host" else arguments.device_calls
            ranks = run_ranks(arguments.ranks, "footprint_benchmark", placement, "memory", kind, calls)
            results.append({"placement": placement, "calls_on": kind, "calls": calls, "ranks": ranks})
            resident, heap, descriptors = (
                max(growth_of(rank, figure) for rank in ranks) for figure in ("resident", "heap", "descriptors")
            )
            size = max(rank["samples"][0]["resident"] for rank in ranks)
            figures = [str(size >> 10), f"{resident >> 10:+}", f"{heap >> 10:+}", f"{descriptors:+}"]
            counts = [str(calls), str(ranks[0]["swaps"])]
            table.append(
                [f"{arguments.ranks} {where}", kind, *counts, *figures, verdict(resident <= MOST_GROWTH_BYTES)]
            )
    notes = [
        "Growth is from the end of the first tenth of the calls to the highest later tenth, on the worst rank.",
        f"flat: resident memory grew by at most {MOST_GROWTH_BYTES >> 10} KiB.",
    ]
    return Report("Memory of a rank's process; devices are EMULATED", table, {"results": results}, notes)


def live_once(count: int, arguments: argparse.Namespace) -> dict[str, Any]:
    launched = time.monotonic()
    lives = run_ranks(count, "footprint_benchmark", "host", "life", arguments.size, arguments.swap_to)
    ended = time.monotonic() - launched
    if any((life["swaps"], life["last"]) != (1, arguments.swap_to) for life in lives):
        raise RunError(f"not every rank swapped to {arguments.swap_to}")
    times = {stage: max(life[stage] for life in lives) - launched for stage in ("joined", "summed")}
    most = {figure: max(life[figure] for life in lives) for figure in ("pss", "connections")}
    return {"ranks": count, "default": lives[0]["first"], **times, "ended": ended, **most}


def many(arguments: argparse.Namespace) -> Report:
    """Many processes on one host start, all-reduce over shared memory, swap schedules, all-reduce again and stop."""
    rounds = [[live_once(count, arguments) for count in arguments.ranks] for _ in range(arguments.repeats)]
    stages = ("joined", "summed", "ended")
    table = [["Ranks", "Default", *(f"{stage.title()} (s)" for stage in stages), "Connections", "PSS (MiB)"]]
    results = []
    for runs in zip(*rounds, strict=True):
        times = {stage: statistics.median(run[stage] for run in runs) for stage in stages}
        result = runs[0] | times | {"pss": max(run["pss"] for run in runs)}
        results.append(result)
        sizes = [str(result["connections"]), f"{result['pss'] / 2**20:.1f}"]
        table.append([str(result["ranks"]), f"`{result['default']}`", *(f"{times[s]:.3f}" for s in stages), *sizes])
    joined, summed = (results[-1][stage] / results[0][stage] for stage in stages[:2])
    title = (
        f"Each rank is a process, which checks an all-reduce of {options.size_text(arguments.size)}, and three more "
        f"after a swap to `{arguments.swap_to}`. Times are from the launch to the last rank, as medians of "
        f"{arguments.repeats} runs. Connections and memory, with the caller's two buffers, are the most of any rank."
    )
    note = (
        f"{results[-1]['ranks']} ranks take {joined:.1f} times as long as {results[0]['ranks']} to join, "
        f"and {summed:.1f} times to have their first sum."
    )
    return Report(title, table, {"results": results}, [note], markdown=True)


def add_many_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--ranks", type=options.whole(2, 1024), nargs="+", default=[16, 32, 64, 128], help="processes")
    parser.add_argument("--size", type=options.size, default="1M", help="of the all-reduce")
    parser.add_argument("--swap-to", default="ring", help="a built-in algorithm")
    parser.add_argument("--repeats", type=options.whole(1), default=5, help="runs of each size of job")


def add_idle_options(parser: argparse.ArgumentParser) -> None:
    kinds = ["host", "device", "graph"]
    parser.add_argument("--calls-on", choices=kinds, nargs="+", default=kinds, help="how the calls were made")
    parser.add_argument("--communicators", type=options.whole(1, 64), nargs="+", default=[1, 32], help="in a process")
    parser.add_argument("--seconds", type=options.positive, default=5, help="of each measurement")


def add_memory_options(parser: argparse.ArgumentParser) -> None:
    kinds = ["host", "device"]
    calls = options.whole(1000, 10**9)
    parser.add_argument("--calls-on", choices=kinds, nargs="+", default=kinds, help="where the buffers are")
    parser.add_argument("--ranks", type=options.whole(2, 64), default=2, help="processes")
    parser.add_argument("--calls", type=calls, default=1_000_000, help="on the host")
    parser.add_argument("--device-calls", type=calls, default=20_000, help="on the emulator, which is far slower")


MEASUREMENTS = {idle: add_idle_options, memory: add_memory_options, many: add_many_options}
