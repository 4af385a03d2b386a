"""The options that the measurements on a cluster share."""

import argparse
import json
import subprocess
from collections.abc import Callable

from lab import SHUNT, RunError, options
from lab.network import testbed_refusal
from lab.report import Report
from lab.scenario import Cluster


def require_testbed() -> None:
    if refusal := testbed_refusal():
        raise RunError(f"this measurement needs the testbed's namespaces: {refusal}")


def cluster_of(arguments: argparse.Namespace, victim: tuple[int, int] = (0, 0)) -> Cluster:
    if victim[0] >= arguments.hosts or victim[1] >= arguments.rails:
        raise RunError(f"the cluster has no host{victim[0]} rail{victim[1]} for the fault to strike")
    require_testbed()
    return Cluster(arguments.hosts, arguments.rails, arguments.rate)


def first_device() -> str:
    info = json.loads(subprocess.run([SHUNT, "info", "--json"], stdout=subprocess.PIPE, check=True).stdout)
    for device in info["devices"]:
        if device["kind"] == "cuda":
            return "EMULATED devices, so these are not GPU timings" if device["emulated"] else str(device["name"])
    raise RunError(f"--memory device needs a CUDA device: {info['cuda_problem'] or 'this is a host-only build'}")


def on_memory(arguments: argparse.Namespace, measure: Callable[[], Report]) -> Report:
    """Makes sure of a device beforehand if one is asked for, and names it in the report."""
    place = f"; Shunt's buffers on {first_device()}" if arguments.memory == "device" else ""
    report = measure()
    report.title += place
    return report


def add_cluster_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--hosts", type=options.whole(2, 64), default=4, help="hosts")
    parser.add_argument("--rails", type=options.whole(1, 16), default=2, help="NICs of each host")
    parser.add_argument("--rate", type=options.positive, default=200, help="Mbit/s of each NIC")
    parser.add_argument("--size", type=options.size, default="16M", help="bytes of each call")


def add_verbose_option(parser: argparse.ArgumentParser) -> None:
    meaning = "tell each call, event, change of plan and line of the ranks' errors, on standard error"
    parser.add_argument("-v", "--verbose", action="store_true", help=meaning)


def add_seed_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=options.whole(0, 1 << 32), help="of the faults; random if absent")


def add_run_options(parser: argparse.ArgumentParser, timeout: float) -> None:
    add_verbose_option(parser)
    add_seed_option(parser)
    parser.add_argument("-j", "--jobs", type=options.whole(1, 64), default=1, help="testbeds to run side by side")
    parser.add_argument("--memory", choices=("host", "device"), default="host", help="where Shunt's buffers are")
    parser.add_argument("--timeout", type=options.positive, default=timeout, help="the library's, in seconds")


def sizes_of(arguments: argparse.Namespace) -> list[int]:
    if arguments.smallest > arguments.largest:
        raise RunError("--smallest is above --largest")
    sizes = [arguments.smallest]
    while sizes[-1] * arguments.factor <= arguments.largest:
        sizes.append(sizes[-1] * arguments.factor)
    return sizes


def add_size_options(parser: argparse.ArgumentParser, smallest: str, largest: str, factor: int, repeats: int) -> None:
    parser.add_argument("--smallest", type=options.size, default=smallest, help="first size")
    parser.add_argument("--largest", type=options.size, default=largest, help="last size")
    parser.add_argument("--factor", type=options.whole(2), default=factor, help="from one size to the next")
    parser.add_argument("--repeats", type=options.whole(1), default=repeats, help="rounds of turns at each size")
