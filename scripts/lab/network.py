"""The networks that a trial runs on, as seen from inside."""

import subprocess
from typing import Protocol

from lab import TESTBED


class Network(Protocol):
    def command(self, host: int, command: list[str]) -> list[str]:
        """What runs `command` on a host."""

    def settings(self, host: int) -> dict[str, str]:
        """What a host's rank needs in order to find the others."""

    def set_rate(self, host: int, rail: int, mbits: float) -> None:
        """Changes one NIC's rate, each way. The ranks are not told."""


class KernelNetwork:
    """The namespaces of the `testbed run` that this process is in."""

    def command(self, host: int, command: list[str]) -> list[str]:
        return [TESTBED, "on", str(host), *command]

    def settings(self, host: int) -> dict[str, str]:
        return {"NCCL_SOCKET_IFNAME": "mgmt", "SHUNT_RAILS": "rail", "SHUNT_ROOT": "host0:29400"}

    def set_rate(self, host: int, rail: int, mbits: float) -> None:
        subprocess.run([TESTBED, "rate", str(host), str(rail), f"{mbits:f}mbit"], check=True)


def testbed_refusal() -> str | None:
    """Why this machine cannot make a testbed, or None if it can."""
    probe = subprocess.run([TESTBED, "run", "-H1", "-R1", "true"], capture_output=True, text=True, check=False)
    return None if probe.returncode == 0 else probe.stderr.strip() or "the testbed did not start"
