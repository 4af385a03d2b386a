"""Runs a scenario on a cluster of its own, and collects what happens."""

import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.pool import ThreadPool

from lab import RunError
from lab.network import on_testbed
from lab.process import child
from lab.record import Record
from lab.scenario import Scenario


def conductor_command(scenario: Scenario, file: str) -> list[str]:
    conductor = [sys.executable, "-m", "lab.conductor", file]
    return conductor if scenario.cluster.relays else on_testbed(scenario.cluster, *conductor)


@contextmanager
def running(scenario: Scenario) -> Iterator[Record]:
    """Gives a record that grows while the trial runs. The block's end waits for the trial.

    It raises if the cluster failed. If the library did, the record says so.
    """
    record = Record(scenario)
    with tempfile.TemporaryFile("w+") as errors, tempfile.NamedTemporaryFile("w") as file:
        print(scenario.to_json(), file=file, flush=True)
        with child(conductor_command(scenario, file.name), stdout=subprocess.PIPE, stderr=errors) as process:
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


def attempt(scenario: Scenario) -> Record:
    with running(scenario) as record:
        return record


def attempt_all(scenarios: Sequence[Scenario], jobs: int) -> list[Record]:
    with ThreadPool(jobs) as pool:
        return pool.map(attempt, scenarios, chunksize=1)


def succeeded(record: Record) -> Record:
    if failure := record.failure():
        raise RunError(f"a run failed: {failure}")
    return record


def run(scenario: Scenario) -> Record:
    return succeeded(attempt(scenario))
