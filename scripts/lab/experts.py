"""Dispatch and combine on the testbed, against the link bound and Open MPI."""

import argparse
import json
import os
from dataclasses import dataclass, replace

from lab import EXPERTS_BENCHMARK, RunError, options
from lab.bench_options import require_testbed
from lab.network import on_testbed
from lab.process import output_of
from lab.report import Report, verdict
from lab.scenario import Cluster

TARGET_FRACTION = 0.85
TARGET_SPEEDUP = 1.4
WARM_UP_ROUNDS = 1
ROUNDS_TO_ADAPT = 6
SHUNT = ["-x", "NCCL_SOCKET_IFNAME=mgmt", "-x", "SHUNT_RAILS=rail"]
MPI = ["--mca", "pml", "ob1", "--mca", "btl", "tcp,vader,self", "--mca", "coll_tuned_use_dynamic_rules", "1"]
MPI_ALGORITHMS = {"linear": "1", "pairwise": "2"}


@dataclass(frozen=True)
class Outcome:
    seconds: float
    bound: float


def bound_of(cluster: Cluster, tokens: list[int], row_bytes: int) -> float:
    """Each of the two calls takes at least as long as its busiest host needs to send or to receive."""
    rates = {(host, rail): cluster.mbits for host in range(cluster.hosts) for rail in range(cluster.rails)}
    rates |= {(host, rail): mbits for host, rail, mbits in cluster.other_nics}
    seconds = 0.0
    for host in range(cluster.hosts):
        sent = sum(tokens[host * cluster.hosts : (host + 1) * cluster.hosts])
        received = sum(tokens[host :: cluster.hosts])
        crossing = max(sent, received) - tokens[host * cluster.hosts + host]
        seconds = max(seconds, crossing * row_bytes * 8e-6 / sum(rates[host, rail] for rail in range(cluster.rails)))
    return 2 * seconds


def run(arguments: argparse.Namespace, cluster: Cluster, library: str, settings: list[str]) -> Outcome:
    skipped = ROUNDS_TO_ADAPT if cluster.other_nics else WARM_UP_ROUNDS
    layer = (arguments.tokens, arguments.width, arguments.experts, arguments.top_k, cluster.ranks_per_host)
    program = [EXPERTS_BENCHMARK, library, *map(str, (skipped + arguments.rounds, *layer, arguments.seed))]
    ranks = ["--oversubscribe", "--map-by", f"ppr:{cluster.ranks_per_host}:node"]
    faults = "".join(f"testbed rate {host} {rail} {mbits:f}mbit && " for host, rail, mbits in cluster.other_nics)
    script = faults + 'exec testbed mpirun "$@"'
    output = output_of(on_testbed(cluster, "sh", "-c", script, "sh", *ranks, *settings, *program))
    rounds = [json.loads(line) for line in output.splitlines()][skipped:]
    return Outcome(
        sum(each["seconds"] for each in rounds) / len(rounds),
        sum(bound_of(cluster, each["tokens"], 2 * arguments.width) for each in rounds) / len(rounds),
    )


def experts(arguments: argparse.Namespace) -> Report:
    """Dispatch and combine under a drifting Zipf(1) load, against the link bound and Open MPI."""
    cluster = Cluster(arguments.hosts, arguments.rails, arguments.rate, ranks_per_host=arguments.ranks_per_host)
    if arguments.experts % (cluster.hosts * cluster.ranks_per_host) or arguments.top_k > arguments.experts:
        raise RunError("--experts must be a multiple of the ranks, and at least --top-k")
    require_testbed()
    outcomes = {"Shunt": run(arguments, cluster, "shunt", SHUNT)}
    for name, number in MPI_ALGORITHMS.items():
        algorithm = ["--mca", "coll_tuned_alltoallv_algorithm", number]
        outcomes[f"Open MPI, {name}"] = run(arguments, cluster, "mpi", MPI + algorithm)
    ours, *peers = outcomes.values()
    speedup = min(peer.seconds for peer in peers) / ours.seconds
    if cluster.rails > 1:
        slowed = replace(cluster, other_nics=((1, 1, cluster.mbits / 10),))
        outcomes["Shunt, one NIC at 10%"] = run(arguments, slowed, "shunt", SHUNT)
    table = [["", "mean time (s)", "bound (s)", "of the bound"]]
    for name, outcome in outcomes.items():
        table.append([name, f"{outcome.seconds:.3f}", f"{outcome.bound:.3f}", f"{outcome.bound / outcome.seconds:.1%}"])
    load = os.getloadavg()[0]
    notes = [
        f"{TARGET_FRACTION:.0%} of the bound: {verdict(ours.bound / ours.seconds >= TARGET_FRACTION)}. "
        f"{TARGET_SPEEDUP}x Open MPI's best: {verdict(speedup >= TARGET_SPEEDUP)}, {speedup:.2f}x.",
        "The bound is for one row to each host that a token needs. Open MPI sends one for each expert.",
        f"Every sum was checked. The machine's load was {load:.1f}.",
    ]
    layer = f"{arguments.tokens} x {arguments.width} bfloat16 a rank, top {arguments.top_k} of {arguments.experts}"
    figures = {name: vars(outcome) for name, outcome in outcomes.items()}
    return Report(f"Dispatch and combine of {layer}, on {cluster}", table, {"runs": figures, "speedup": speedup}, notes)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--hosts", type=options.whole(2, 64), default=4, help="hosts")
    parser.add_argument("--ranks-per-host", type=options.whole(1, 16), default=2, help="ranks on each host")
    parser.add_argument("--rails", type=options.whole(1, 16), default=2, help="NICs of each host")
    parser.add_argument("--rate", type=options.positive, default=200, help="Mbit/s of each NIC")
    parser.add_argument("--tokens", type=options.whole(1), default=512, help="of each rank")
    parser.add_argument("--width", type=options.whole(1), default=2048, help="elements of a row")
    parser.add_argument("--experts", type=options.whole(1), default=64, help="in all")
    parser.add_argument("--top-k", type=options.whole(1, 16), default=4, help="experts that each token chooses")
    parser.add_argument("--rounds", type=options.whole(1), default=16, help="that are timed")
    parser.add_argument("--seed", type=options.whole(0), default=1, help="of the load")
