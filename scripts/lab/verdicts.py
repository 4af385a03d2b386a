"""How soon `shunt status` names a fault that nobody has told it or the job of."""

import argparse
import json
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from typing import Any

from lab import ACTOR, SHUNT, RunError, options
from lab.bench_options import require_testbed
from lab.network import KernelNetwork, on_testbed
from lab.process import child, output_of, run_main
from lab.report import Report, verdict
from lab.scenario import Cluster, Event, Kind

TARGET_SECONDS = 5
PATIENCE_SECONDS = 15
MISDEEDS = {"late_rank": ["late", "absent"], "mismatch": ["count", "size", "type", "op", "kind"]}
NIC_FAULTS = {"slow_nic": [Kind.SLOW, Kind.SLOW_SENDING, Kind.SLOW_RECEIVING], "dead_nic": [Kind.BLACK_HOLE, Kind.DOWN]}
SIGNALS = {"frozen_rank": signal.SIGSTOP, "dead_rank": signal.SIGKILL}
FAULTS = ["slow_nic", "dead_nic", "late_rank", "frozen_rank", "dead_rank", "mismatch"]


@dataclass(frozen=True)
class Trial:
    fault: str
    seed: int
    hosts: int
    rails: int
    mbits: float
    size: int


def ask(network: KernelNetwork, host: int, folder: str) -> dict[str, Any]:
    command = network.command(host, [SHUNT, "status", "--json"])
    done = subprocess.run(command, env={**os.environ, "TMPDIR": folder}, capture_output=True, text=True, check=False)
    found: dict[str, Any] = {"kind": "none", "text": done.stderr, "ranks": []}
    return json.loads(done.stdout)["communicators"][0]["verdict"] if done.returncode == 0 else found


def start_ranks(
    stack: ExitStack, network: KernelNetwork, folders: list[str], words: list[str]
) -> list[subprocess.Popen[str]]:
    ranks = []
    for host, folder in enumerate(folders):
        own = {"SHUNT_RANK": str(host), "SHUNT_SIZE": str(len(folders)), "TMPDIR": folder, **network.settings(host)}
        command = network.command(host, [ACTOR, *words])
        ranks.append(stack.enter_context(child(command, own, subprocess.PIPE, subprocess.DEVNULL)))
    if not all(rank.stdout and rank.stdout.readline() for rank in ranks):
        raise RunError("the job did not start")
    return ranks


def conduct() -> None:
    """Runs one trial inside the testbed. Each host has a temporary folder of its own, and one of them is asked."""
    trial = Trial(**json.loads(sys.argv[1]))
    choices = random.Random(trial.seed)
    network = KernelNetwork(Cluster(trial.hosts, trial.rails, trial.mbits))
    victim, rail = choices.randrange(trial.hosts), choices.randrange(trial.rails)
    # A host whose only rank was killed has neither a process nor a record.
    asked = choices.choice([host for host in range(trial.hosts) if host != victim or trial.fault != "dead_rank"])
    with ExitStack() as stack:
        folders = [stack.enter_context(tempfile.TemporaryDirectory()) for _ in range(trial.hosts)]
        misdeed = choices.choice(MISDEEDS.get(trial.fault, ["none"]))
        ranks = start_ranks(stack, network, folders, [str(trial.size), misdeed])
        time.sleep(choices.uniform(0.5, 1.5))
        if trial.fault in NIC_FAULTS:
            network.apply(Event(choices.choice(NIC_FAULTS[trial.fault]), victim, rail))
        else:
            ranks[victim].send_signal(SIGNALS.get(trial.fault, signal.SIGUSR1))
        start, wrong = time.monotonic(), []
        culprit = f"host{victim} rail{rail} " if trial.fault in NIC_FAULTS else f"rank {victim} "
        while time.monotonic() < start + PATIENCE_SECONDS:
            said = ask(network, asked, folders[asked])
            if (said["kind"], said["ranks"]) == (trial.fault, [victim]) and culprit in said["text"]:
                break
            wrong += [] if said["kind"] in ("healthy", "none") else [said["text"]]
        print(json.dumps({**asdict(trial), "seconds": time.monotonic() - start, "text": said["text"], "wrong": wrong}))


def run(trial: Trial) -> dict[str, Any]:
    conductor = [sys.executable, "-m", "lab.verdicts", json.dumps(asdict(trial))]
    command = on_testbed(Cluster(trial.hosts, trial.rails, trial.mbits), *conductor)
    return dict(json.loads(output_of(command, str(trial))))


def verdicts(arguments: argparse.Namespace) -> Report:
    """The time from a fault on a random host until `shunt status`, on a random host, gives the right verdict."""
    require_testbed()
    seeds = random.Random(arguments.seed)
    shape = (arguments.hosts, arguments.rails, arguments.rate, arguments.size)
    table = [["fault", f"right within {TARGET_SECONDS} s", "median (s)", "worst (s)", "wrong first", "met"]]
    results = []
    for fault in arguments.faults:
        outcomes = [run(Trial(fault, seeds.randrange(1 << 30), *shape)) for _ in range(arguments.trials)]
        times = [outcome["seconds"] for outcome in outcomes]
        right = sum(seconds <= TARGET_SECONDS for seconds in times)
        wrong = sum(bool(outcome["wrong"]) for outcome in outcomes)
        figures = [f"{right} of {len(times)}", f"{statistics.median(times):.2f}", f"{max(times):.2f}", str(wrong)]
        table.append([fault, *figures, verdict(right == len(times))])
        results += outcomes
    notes = ["wrong first: the trials in which another fault was named before the right one."]
    cluster = Cluster(arguments.hosts, arguments.rails, arguments.rate)
    title = f"Verdicts on all-reduces of {options.size_text(arguments.size)}, seed {arguments.seed}, on {cluster}"
    return Report(title, table, {"results": results}, notes)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--hosts", type=options.whole(3, 16), default=4, help="with one rank each")
    parser.add_argument("--rails", type=options.whole(2, 8), default=2, help="NICs of each host")
    parser.add_argument("--rate", type=options.positive, default=200, help="Mbit/s of each NIC")
    parser.add_argument("--size", type=options.size, default=4 << 20, help="bytes of each all-reduce")
    parser.add_argument("--faults", choices=FAULTS, nargs="+", default=FAULTS, help="in turn")
    parser.add_argument("--trials", type=options.whole(1), default=20, help="of each fault")
    parser.add_argument("--seed", type=options.whole(0), default=1, help="of the random choices")


if __name__ == "__main__":
    run_main("verdicts", conduct)
