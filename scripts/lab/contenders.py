"""The libraries of a contest, each as ranks that sleep until they are given a turn."""

import secrets
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from lab import SCRIPTS, SHUNT, TESTBED, RunError
from lab.process import child

PROGRAM = str(SCRIPTS.parent / "build" / "release" / "tests" / "contender_benchmark")
CONDA = SCRIPTS.parent / "build" / "peers"
"""Open MPI 5 and UCC, from `scripts/setup --peers`. The module that was built for Open MPI 4 runs on it too."""
PATIENCE_SECONDS = 120

# Open MPI allocates in each call. Left alone, the allocator returns that memory, and faults it in again.
KEEP_HEAP = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 32)}
RINGS = {"coll_tuned_use_dynamic_rules": "1", "coll_tuned_allreduce_algorithm": "4"}
RINGS |= {"coll_tuned_reduce_scatter_block_algorithm": "3", "coll_tuned_alltoall_algorithm": "2"}
SEGMENTS = {"coll_tuned_use_dynamic_rules": "1", "coll_tuned_allreduce_algorithm": "5"}
SEGMENTS |= {"coll_tuned_allreduce_algorithm_segmentsize": "262144"}
TWO_COPIES = {"btl_vader_single_copy_mechanism": "none", "btl_vader_eager_limit": "32768"}
UCX = {"pml": "ucx", "pml_ucx_tls": "any", "pml_ucx_devices": "any", "btl": "self"}
UCC = {"coll_ucc_enable": "1", "coll_ucc_priority": "100"}


@dataclass(frozen=True)
class Arena:
    ranks: int
    crowded: bool = False
    """The ranks outnumber the cores."""
    over_tcp: bool = False
    """Each rank is a host of the testbed that this process is in, and uses the NIC that has no limit."""


@dataclass(frozen=True)
class Entry:
    library: str
    backend: str
    variant: str = ""
    parameters: dict[str, str] = field(default_factory=dict)
    from_conda: bool = False

    @property
    def name(self) -> str:
        return f"{self.library}, {self.variant}" if self.variant else self.library


SHUNT_ENTRY = Entry("Shunt", "shunt")
BARE_LOOP = Entry("Bare loop", "bare")


def peers(arena: Arena) -> list[Entry]:
    """Open MPI's best settings differ from one size to the next, so each is an entry."""
    old, new = ({"pml": "ob1", "btl": f"{'tcp' if arena.over_tcp else shared},self"} for shared in ("vader", "sm"))
    entries = [Entry("Open MPI", "mpi", "4", old), Entry("Open MPI", "mpi", "4, rings", old | RINGS)]
    entries.append(Entry("Open MPI", "mpi", "4, segments", old | SEGMENTS))
    if not arena.over_tcp:
        entries.append(Entry("Open MPI", "mpi", "4, two copies", old | TWO_COPIES))
    if CONDA.exists():
        entries += [Entry("Open MPI", "mpi", "5", new, True), Entry("Open MPI", "mpi", "5, UCX", UCX, True)]
        entries.append(Entry("UCC", "mpi", "", new | UCC, True))
    return [*entries, Entry("Gloo", "gloo")]


def mpirun(entry: Entry, arena: Arena) -> list[str]:
    interface = "mgmt" if arena.over_tcp else "lo"
    parameters = {"btl_tcp_if_include": interface, "mpi_yield_when_idle": str(int(arena.crowded)), **entry.parameters}
    settings = {"UCX_TLS": "tcp,self" if arena.over_tcp else "sm,self", "UCX_LOG_LEVEL": "error", **KEEP_HEAP}
    settings |= {"UCX_NET_DEVICES": interface} | ({"LD_LIBRARY_PATH": str(CONDA / "lib")} if entry.from_conda else {})
    if entry.from_conda:
        launcher = [str(CONDA / "bin" / "mpirun"), "--allow-run-as-root"]
        if arena.over_tcp:
            launcher += ["--host", "host0,host1", "--prtemca", "prte_if_include", interface]
            launcher += ["--prtemca", "plm_ssh_agent", "testbed rsh"]
    elif arena.over_tcp:
        launcher = [TESTBED, "mpirun"]
    else:
        launcher = ["mpirun", "--allow-run-as-root", "--mca", "oob_tcp_if_include", interface]
    options = [word for name, value in parameters.items() for word in ("--mca", name, value)]
    options += [word for name, value in settings.items() for word in ("-x", f"{name}={value}")]
    return [*launcher, "--oversubscribe", "--bind-to", "none", "-n", str(arena.ranks), *options]


def launchers(entry: Entry, arena: Arena, folder: str) -> list[list[str]]:
    if entry.backend == "mpi":
        return [mpirun(entry, arena)]
    interface = "mgmt" if arena.over_tcp else "lo"
    settings = ["env", f"GLOO_STORE={folder}", f"GLOO_SOCKET_IFNAME={interface}", f"NCCL_SOCKET_IFNAME={interface}"]
    if not arena.over_tcp:
        return [[*settings, SHUNT, "run", f"-n{arena.ranks}"]]
    settings += [f"SHUNT_SIZE={arena.ranks}", f"SHUNT_TOKEN={secrets.token_hex(16)}", "SHUNT_ROOT=host0:29400"]
    return [[TESTBED, "on", str(rank), *settings, f"SHUNT_RANK={rank}"] for rank in range(arena.ranks)]


@dataclass(frozen=True)
class Call:
    collective: str
    size: int
    in_place: bool = False
    type: str = "float32"


class Contender:
    def __init__(self, entry: Entry, ranks: list[socket.socket]) -> None:
        self.entry = entry
        self._ranks = ranks
        self.version = self._hear()[0]

    def _hear(self) -> list[str]:
        lines = [rank.recv(256).decode().strip() for rank in self._ranks]
        if not all(lines):
            raise RunError(f"a rank of {self.entry.name} has ended")
        return lines

    def turn(self, call: Call, count: int, check: bool = False) -> float | None:
        """The slowest rank's seconds for each of `count` calls, or None if the library has no such call."""
        line = f"{call.collective} {call.type} {call.size} {call.in_place:d} {count} {check:d}\n"
        for rank in self._ranks:
            rank.sendall(line.encode())
        answers = [answer.split() for answer in self._hear()]
        if answers[0] == ["unsupported"]:
            return None
        if any(int(wrong) for _, wrong in answers):
            raise RunError(f"{self.entry.name} gave a wrong result for {call}")
        return max(float(seconds) for seconds, _ in answers)


@contextmanager
def enter(entry: Entry, arena: Arena) -> Iterator[Contender]:
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir="/run" if arena.over_tcp else "/dev/shm"))
        path = str(Path(folder) / "referee")
        listener = stack.enter_context(socket.create_server(path, family=socket.AF_UNIX))
        listener.settimeout(PATIENCE_SECONDS)
        commands = [[*launcher, PROGRAM, entry.backend, path] for launcher in launchers(entry, arena, folder)]
        processes = [stack.enter_context(child(command, stdout=subprocess.DEVNULL)) for command in commands]
        try:
            with ExitStack() as connections:
                ranks = [connections.enter_context(listener.accept()[0]) for _ in range(arena.ranks)]
                for rank in ranks:
                    rank.settimeout(PATIENCE_SECONDS)
                yield Contender(entry, ranks)
        except TimeoutError as error:
            raise RunError(f"a contender did not answer within {PATIENCE_SECONDS} s") from error
        for process in processes:
            process.wait(PATIENCE_SECONDS)
