"""The networks that a trial runs on, as seen from inside."""

import itertools
import subprocess
import sys
from collections import defaultdict
from contextlib import ExitStack
from typing import Protocol

from lab import TESTBED, RunError
from lab.process import child
from lab.scenario import Cluster, Event, Kind

FIRST_TENANT_PORT = 10_000


class Network(Protocol):
    def command(self, host: int, command: list[str]) -> list[str]:
        """What runs `command` on a host."""

    def settings(self, host: int) -> dict[str, str]:
        """What a host's rank needs in order to find the others."""

    def set_rate(self, host: int, rail: int, mbits: float) -> None:
        """Changes one NIC's rate, each way."""

    def apply(self, event: Event) -> None:
        """Returns as soon as the event is in effect."""


def testbed(*words: object) -> None:
    if subprocess.run([TESTBED, *map(str, words)], stdout=sys.stderr, check=False).returncode != 0:
        raise RunError(f"testbed {' '.join(map(str, words))} failed")


def on_testbed(cluster: Cluster, *command: str) -> list[str]:
    """What makes the cluster's namespaces, and runs `command` among them."""
    if cluster.fabric:
        return [TESTBED, "run", "-F", cluster.fabric, *command]
    return [TESTBED, "run", f"-H{cluster.hosts}", f"-R{cluster.rails}", f"-r{cluster.mbits:f}mbit", *command]


class KernelNetwork:
    """The namespaces of the `testbed run` that this process is in. Tenants end with it."""

    def __init__(self, cluster: Cluster) -> None:
        self._mbits = cluster.mbits
        self._tenants: defaultdict[str, ExitStack] = defaultdict(ExitStack)
        self._ports = itertools.count(FIRST_TENANT_PORT)

    def command(self, host: int, command: list[str]) -> list[str]:
        return [TESTBED, "on", str(host), *command]

    def settings(self, host: int) -> dict[str, str]:
        return {"NCCL_SOCKET_IFNAME": "mgmt", "SHUNT_RAILS": "rail", "SHUNT_ROOT": "host0:29400"}

    def set_rate(self, host: int, rail: int, mbits: float) -> None:
        testbed("rate", host, rail, f"{mbits:f}mbit")

    def apply(self, event: Event) -> None:
        nic = (event.host, "mgmt" if event.rail is None else event.rail)
        rate = f"{self._mbits * event.fraction:f}mbit"
        match event.kind:
            case Kind.SLOW:
                testbed("rate", *nic, rate)
            case Kind.SLOW_SENDING | Kind.SLOW_RECEIVING:
                testbed("rate", *nic, rate, event.kind)
            case Kind.SLOW_PATH:
                testbed("path", *nic, event.peer, rate)
            case Kind.TENANT:
                self._start_tenant(event)
            case Kind.DOWN | Kind.BLACK_HOLE if event.switch:
                testbed(event.kind, event.switch)
            case Kind.HEAL:
                self._tenants[event.nic].close()
                testbed("heal", *nic)
            case _:
                testbed(event.kind, *nic)

    def _start_tenant(self, event: Event) -> None:
        place = [f"10.77.{event.rail}.{event.host + 1}", str(next(self._ports)), str(event.streams)]
        for host, role in ((event.host, "listen"), (event.peer, "connect")):
            command = self.command(host, [sys.executable, "-m", "lab.tenant", role, *place])
            process = self._tenants[event.nic].enter_context(child(command, stdout=subprocess.PIPE))
            if not (process.stdout and process.stdout.readline()):
                raise RunError(f"the tenant on host{host} did not start")


def testbed_refusal() -> str | None:
    """Why this machine cannot make a testbed, or None if it can."""
    probe = subprocess.run([TESTBED, "run", "-H1", "-R1", "true"], capture_output=True, text=True, check=False)
    return None if probe.returncode == 0 else probe.stderr.strip() or "the testbed did not start"
