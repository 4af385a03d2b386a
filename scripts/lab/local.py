"""Measurements of two ranks over shared memory.

Times on a shared machine drift by more than the differences in question. So two contenders run in pairs, close together
and in alternating order, and the result is the median of the pairs' ratios.
"""

import json
import math
import statistics
import subprocess
from collections.abc import Callable
from dataclasses import dataclass

from lab import OVERHEAD_BENCHMARK, SHUNT, RunError
from lab.options import size_text
from lab.process import child
from lab.report import Report

BYTES_PER_RUN = 512 << 20
PLACEMENTS = ("out_of_place", "in_place")


Times = dict[str, float]
"""Microseconds for a call, in each placement."""


@dataclass(frozen=True)
class Contest:
    subject: str
    baseline: str
    run_pair: Callable[[int, int], list[Times]]
    """Takes a size, and 1 to start with the subject or -1 to start with the baseline. Gives the times in that order."""


def output_of(command: list[str]) -> str:
    with child(command, {"NCCL_SOCKET_IFNAME": "lo"}, subprocess.PIPE) as process:
        output, _ = process.communicate()
    if process.returncode != 0:
        raise RunError(f"{command[0]} ended with status {process.returncode}")
    return output


def run_bench(command: list[str], size: int) -> Times:
    calls = min(max(BYTES_PER_RUN // size, 10), 10_000)
    flags = ["--json", f"-b{size}", f"-e{size}", f"-n{calls}", f"-w{calls // 4}"]
    result = json.loads(output_of(command + flags))["results"][0]
    return {placement: result[placement]["time_us"] for placement in PLACEMENTS}


def run_shunt_and_mpi(size: int, order: int) -> list[Times]:
    launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2", "--mca", "oob_tcp_if_include", "lo"]
    shared_memory = ["--mca", "pml", "ob1", "--mca", "btl", "vader,self"]
    commands = [[SHUNT, "run", "-n2", SHUNT, "bench"], [*launcher, *shared_memory, SHUNT, "bench", "--backend=mpi"]]
    return [run_bench(command, size) for command in commands[::order]]


def run_full_and_off(size: int, order: int) -> list[Times]:
    output = output_of([SHUNT, "run", "-n2", OVERHEAD_BENCHMARK, str(size), *["full", "off"][::order]])
    return [json.loads(line) for line in output.splitlines()]


AGAINST_MPI = Contest("Shunt", "Open MPI", run_shunt_and_mpi)
AGAINST_OFF = Contest("full", "off", run_full_and_off)


def median_interval(values: list[float]) -> tuple[float, float]:
    """Holds the true median with about 95% confidence, whatever the distribution. Few values give their range."""
    ordered = sorted(values)
    outside = max(0, math.floor((len(values) - 1.96 * math.sqrt(len(values)) - 1) / 2))
    return ordered[outside], ordered[-1 - outside]


def compare(contest: Contest, sizes: list[int], repeats: int) -> Report:
    pairs: dict[int, list[list[Times]]] = {size: [] for size in sizes}
    for repeat in range(repeats):
        order = -1 if repeat % 2 else 1
        for size in sizes:
            pairs[size].append(contest.run_pair(size, order)[::order])
    subject, baseline = contest.subject, contest.baseline
    table = [["placement", "size", f"{subject} (us)", f"{baseline} (us)", "time ratio", "95% interval"]]
    results = []
    for placement in PLACEMENTS:
        for size in sizes:
            ours, theirs = ([pair[side][placement] for pair in pairs[size]] for side in (0, 1))
            ratios = [one / other for one, other in zip(ours, theirs, strict=True)]
            time, baseline_time, ratio = (statistics.median(values) for values in (ours, theirs, ratios))
            low, high = median_interval(ratios)
            cells = [f"{time:.1f}", f"{baseline_time:.1f}", f"{ratio:.3f}", f"{low:.3f} to {high:.3f}"]
            table.append([placement.replace("_", " "), size_text(size), *cells])
            times = {"time_us": time, "baseline_time_us": baseline_time, "time_ratio": ratio, "interval": [low, high]}
            results.append({"placement": placement, "size": size, **times})
    title = f"Float all-reduce on two ranks over shared memory; medians of {repeats} interleaved pairs of runs"
    figures = {"subject": subject, "baseline": baseline, "repeats": repeats, "results": results}
    return Report(title, table, figures, [f"A ratio below 1 means that {subject} is faster."])
