"""Measurements of two ranks over shared memory.

Times on a shared machine drift by more than the differences in question. So two contenders run in pairs, close together
and in alternating order, and the result is the median of the pairs' ratios.
"""

import json
import math
import statistics
import subprocess
from dataclasses import dataclass, field

from lab import SHUNT, RunError
from lab.options import size_text
from lab.process import child
from lab.report import Report

BYTES_PER_RUN = 512 << 20
PLACEMENTS = ("out_of_place", "in_place")


@dataclass(frozen=True)
class Contender:
    name: str
    command: list[str]
    settings: dict[str, str] = field(default_factory=dict)

    def measure(self, size: int) -> dict[str, float]:
        """Microseconds for a call, in each placement."""
        calls = min(max(BYTES_PER_RUN // size, 10), 10_000)
        flags = ["--json", f"-b{size}", f"-e{size}", f"-n{calls}", f"-w{calls // 4}"]
        with child(self.command + flags, {"NCCL_SOCKET_IFNAME": "lo", **self.settings}, subprocess.PIPE) as process:
            output, _ = process.communicate()
        if process.returncode != 0:
            raise RunError(f"{self.name} ended with status {process.returncode}")
        result = json.loads(output)["results"][0]
        return {placement: result[placement]["time_us"] for placement in PLACEMENTS}


def shunt(name: str, adapt: str) -> Contender:
    return Contender(name, [SHUNT, "run", "-n2", SHUNT, "bench"], {"SHUNT_ADAPT": adapt})


def open_mpi() -> Contender:
    launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2", "--mca", "oob_tcp_if_include", "lo"]
    shared_memory = ["--mca", "pml", "ob1", "--mca", "btl", "vader,self"]
    return Contender("Open MPI", [*launcher, *shared_memory, SHUNT, "bench", "--backend=mpi"])


def median_interval(values: list[float]) -> tuple[float, float]:
    """Holds the true median with about 95% confidence, whatever the distribution. Few values give their range."""
    ordered = sorted(values)
    outside = max(0, math.floor((len(values) - 1.96 * math.sqrt(len(values)) - 1) / 2))
    return ordered[outside], ordered[-1 - outside]


def run_pair(subject: Contender, baseline: Contender, size: int, swapped: bool) -> list[dict[str, float]]:
    order = -1 if swapped else 1
    return [contender.measure(size) for contender in [subject, baseline][::order]][::order]


def compare(subject: Contender, baseline: Contender, sizes: list[int], repeats: int) -> Report:
    pairs: dict[int, list[list[dict[str, float]]]] = {size: [] for size in sizes}
    for repeat in range(repeats):
        for size in sizes:
            pairs[size].append(run_pair(subject, baseline, size, swapped=repeat % 2 == 1))
    table = [["placement", "size", f"{subject.name} (us)", f"{baseline.name} (us)", "time ratio", "95% interval"]]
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
    figures = {"subject": subject.name, "baseline": baseline.name, "repeats": repeats, "results": results}
    return Report(title, table, figures, [f"A ratio below 1 means that {subject.name} is faster."])
