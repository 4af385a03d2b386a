"""What adaptation costs on a healthy machine."""

import argparse
import json
import math
import statistics
import subprocess

from lab import OVERHEAD_BENCHMARK, SHUNT, RunError
from lab.bench_options import sizes_of
from lab.options import size_text
from lab.process import child
from lab.report import Report

PLACEMENTS = ("out_of_place", "in_place")


def run_pair(size: int, order: int) -> list[dict[str, float]]:
    """Microseconds for a call in each placement, under `full` and `off`. With an order of -1, `off` starts."""
    command = [SHUNT, "run", "-n2", OVERHEAD_BENCHMARK, str(size), *["full", "off"][::order]]
    with child(command, {"NCCL_SOCKET_IFNAME": "lo"}, subprocess.PIPE) as process:
        output, _ = process.communicate()
    if process.returncode != 0:
        raise RunError(f"{OVERHEAD_BENCHMARK} ended with status {process.returncode}")
    return [json.loads(line) for line in output.splitlines()][::order]


def median_interval(values: list[float]) -> tuple[float, float]:
    """Holds the true median with about 95% confidence, whatever the distribution. Few values give their range."""
    ordered = sorted(values)
    outside = max(0, math.floor((len(values) - 1.96 * math.sqrt(len(values)) - 1) / 2))
    return ordered[outside], ordered[-1 - outside]


def overhead(arguments: argparse.Namespace) -> Report:
    """What telemetry and agreement cost: SHUNT_ADAPT=full against off, on two ranks over shared memory."""
    table = [["Size", "Out of place", "In place"]]
    results = []
    for size in sizes_of(arguments):
        pairs = [run_pair(size, -1 if repeat % 2 else 1) for repeat in range(arguments.repeats)]
        table.append([size_text(size)])
        for placement in PLACEMENTS:
            ratios = [full[placement] / off[placement] for full, off in pairs]
            ratio, (low, high) = statistics.median(ratios), median_interval(ratios)
            table[-1].append(f"{ratio:.3f} ({low:.3f} to {high:.3f})")
            results.append({"placement": placement, "size": size, "time_ratio": ratio, "interval": [low, high]})
    title = (
        "Two ranks over shared memory: an all-reduce's time with `SHUNT_ADAPT=full` over its time with `off`, "
        f"as the median of {arguments.repeats} runs and its 95% interval."
    )
    return Report(title, table, {"repeats": arguments.repeats, "results": results}, markdown=True)
