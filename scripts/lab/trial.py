"""Runs a scenario on a cluster of its own, and collects what happens."""

import json
import math
import statistics
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from lab import TESTBED, RunError
from lab.process import child
from lab.scenario import Scenario


@dataclass(frozen=True)
class Call:
    """One call, as rank 0 saw it."""

    start: float
    seconds: float
    schedule: str
    shares: list[float]
    blame: str | None
    swaps: list[str]
    """The reason for each change of plan since the call before."""

    @property
    def end(self) -> float:
        return self.start + self.seconds


@dataclass
class Record:
    """Times are Unix times. An event that has not happened lies at infinity."""

    calls: list[Call] = field(default_factory=list)
    cut: float = math.inf
    restore: float = math.inf
    finished: bool = False

    def between(self, start: float, end: float = math.inf) -> list[Call]:
        """The calls that ran wholly within these times."""
        return [call for call in self.calls if start <= call.start and call.end <= end]

    def read(self, lines: Iterable[str]) -> None:
        try:
            for line in lines:
                self._add(line)
        finally:
            self.finished = True

    def _add(self, line: str) -> None:
        entry = json.loads(line)
        if "event" in entry:
            setattr(self, entry["event"], entry["unix_time"])
        elif "call" in entry:
            call = Call(
                start=entry["unix_time"],
                seconds=entry["seconds"],
                schedule=entry.get("schedule", ""),
                shares=entry.get("shares", []),
                blame=(entry.get("blame") or {}).get("text"),
                swaps=[migration["reason"] for migration in entry.get("migrations", [])],
            )
            self.calls.append(call)


def median_seconds(calls: Sequence[Call], phase: str) -> float:
    if not calls:
        raise RunError(f"no whole call ran {phase}; give the run more time")
    return statistics.median(call.seconds for call in calls)


def conductor_command(scenario: Scenario) -> list[str]:
    conductor = [sys.executable, "-m", "lab.conductor", scenario.to_json()]
    cluster = scenario.cluster
    if cluster.relays:
        return conductor
    return [TESTBED, "run", f"-H{cluster.hosts}", f"-R{cluster.rails}", f"-r{cluster.mbits:f}mbit", *conductor]


@contextmanager
def running(scenario: Scenario) -> Iterator[Record]:
    """Gives a record that grows while the trial runs. The block's end waits for the trial, and raises if it failed."""
    record = Record()
    with (
        tempfile.TemporaryFile("w+") as errors,
        child(conductor_command(scenario), stdout=subprocess.PIPE, stderr=errors) as process,
    ):
        reader = threading.Thread(target=record.read, args=(process.stdout,), daemon=True)
        reader.start()
        try:
            yield record
            process.wait()
        finally:
            process.kill()
            reader.join()
        if process.returncode != 0:
            errors.seek(0)
            raise RunError(f"a run failed:\n{errors.read().rstrip()}")


def run(scenario: Scenario) -> Record:
    with running(scenario) as record:
        return record
