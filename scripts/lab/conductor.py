"""The process inside a cluster that carries out a scenario: it starts the ranks, and slows the NIC on time.

It prints JSON lines: those of `shunt bench --timeline --json`, and an "event" for each change to the NIC.
"""

import json
import secrets
import subprocess
import sys
import threading
import time
from contextlib import ExitStack

from lab import SHUNT, TESTBED, RunError
from lab.network import KernelNetwork, Network
from lab.process import child, run_main
from lab.relay import RelayNetwork
from lab.scenario import Fault, Scenario

# Open MPI's ring over TCP, which on these links is twice as fast as its default. The testbed keeps it on the rails.
MPI_RING = {"pml": "ob1", "btl": "tcp,self", "coll_tuned_use_dynamic_rules": "1", "coll_tuned_allreduce_algorithm": "4"}


def emit(line: str) -> None:
    sys.stdout.write(line)
    sys.stdout.flush()


def bench_command(scenario: Scenario) -> list[str]:
    length = f"--duration={scenario.seconds}" if scenario.seconds else f"--iters={scenario.calls}"
    return [SHUNT, "bench", scenario.collective, "--timeline", "--json", f"--minbytes={scenario.size}", length]


def start_mpi(scenario: Scenario, stack: ExitStack) -> list[subprocess.Popen[str]]:
    options = [word for name, value in MPI_RING.items() for word in ("--mca", name, value)]
    command = [TESTBED, "mpirun", *options, *bench_command(scenario), "--backend=mpi"]
    return [stack.enter_context(child(command, stdout=subprocess.PIPE))]


def start_shunt(scenario: Scenario, network: Network, stack: ExitStack) -> list[subprocess.Popen[str]]:
    size = scenario.cluster.hosts * scenario.cluster.ranks_per_host
    job = {
        "SHUNT_SIZE": str(size),
        "SHUNT_TOKEN": secrets.token_hex(16),
        "SHUNT_ADAPT": scenario.adapt,
        "SHUNT_TIMEOUT": "60",
        **scenario.settings,
    }
    ranks = []
    for rank in range(size):
        host = rank // scenario.cluster.ranks_per_host
        settings = {**job, **network.settings(host), "SHUNT_RANK": str(rank)}
        command = network.command(host, [*bench_command(scenario), f"--memory={scenario.memory}"])
        ranks.append(stack.enter_context(child(command, settings, stdout=subprocess.PIPE)))
    return ranks


def inflict(fault: Fault, network: Network, mbits: float, start: float) -> None:
    for event, offset, fraction in (("cut", fault.cut_at, fault.fraction), ("restore", fault.restore_at, 1)):
        if offset is not None:
            time.sleep(max(0, start + offset - time.time()))
            network.set_rate(fault.host, fault.rail, mbits * fraction)
            emit(json.dumps({"event": event, "unix_time": time.time()}) + "\n")


def conduct(scenario: Scenario) -> None:
    network: Network = RelayNetwork(scenario.cluster) if scenario.cluster.relays else KernelNetwork()
    for nic in scenario.cluster.other_nics:
        network.set_rate(*nic)
    with ExitStack() as stack:
        ranks = start_mpi(scenario, stack) if scenario.mpi else start_shunt(scenario, network, stack)
        for number, line in enumerate(ranks[0].stdout or ()):
            emit(line)
            if number == 0 and scenario.fault:
                arguments = (scenario.fault, network, scenario.cluster.mbits, json.loads(line)["unix_time"])
                threading.Thread(target=inflict, args=arguments, daemon=True).start()
        for rank, process in enumerate(ranks):
            if process.wait() != 0:
                raise RunError(f"{'mpirun' if scenario.mpi else f'rank {rank}'} ended with status {process.returncode}")


if __name__ == "__main__":
    run_main("trial", lambda: conduct(Scenario.from_json(sys.argv[1])))
