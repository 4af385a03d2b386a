"""What a trial does: float collectives, back to back, on a cluster in which one NIC may slow down."""

import json
from dataclasses import asdict, dataclass, field
from typing import Self


@dataclass(frozen=True)
class Cluster:
    hosts: int = 4
    rails: int = 2
    mbits: float = 200
    """The rate of each NIC, each way."""
    relays: bool = False
    """Limit loopback links in user space, rather than NICs in the kernel."""
    ranks_per_host: int = 1
    other_nics: tuple[tuple[int, int, float], ...] = ()
    """The host, rail and Mbit/s of each NIC that has another rate from the start."""

    def __str__(self) -> str:
        links = "loopback links limited by relays" if self.relays else "NICs limited by the kernel"
        ranks = f" of {self.ranks_per_host} ranks" if self.ranks_per_host > 1 else ""
        others = "".join(f", host{host} rail{rail} at {mbits:g}" for host, rail, mbits in self.other_nics)
        return f"{self.hosts} hosts{ranks} x {self.rails} rails x {self.mbits:g} Mbit/s{others}, {links}"


@dataclass(frozen=True)
class Fault:
    """Times are in seconds from the start of the first call."""

    host: int
    rail: int
    fraction: float
    cut_at: float
    restore_at: float | None = None

    @property
    def nic(self) -> str:
        return f"host{self.host} rail{self.rail}"


@dataclass(frozen=True)
class Scenario:
    cluster: Cluster
    size: int = 16 << 20
    calls: int = 20
    seconds: float | None = None
    """How long to run, in place of `calls`."""
    fault: Fault | None = None
    adapt: str = "full"
    mpi: bool = False
    """Measure Open MPI's ring instead of Shunt."""
    memory: str = "host"
    """Where Shunt's buffers are. Open MPI's are always on the host."""
    collective: str = "all_reduce"
    settings: dict[str, str] = field(default_factory=dict)

    def bound(self, degraded: bool = False) -> float:
        """The least time in which any algorithm can finish an all-reduce, where there are no `other_nics`.

        Each host sends and receives the buffer at least once, and together they send it 2(n - 1) times.
        """
        nic = self.cluster.mbits * 1e6 / 8
        lost = nic * (1 - self.fault.fraction) if degraded and self.fault else 0
        host = nic * self.cluster.rails
        hosts = self.cluster.hosts
        return max(self.size / (host - lost), 2 * (hosts - 1) * self.size / (hosts * host - lost))

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        fields["cluster"] = Cluster(**fields["cluster"])
        fields["fault"] = fields["fault"] and Fault(**fields["fault"])
        return cls(**fields)
