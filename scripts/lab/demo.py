"""Runs all-reduces while one NIC is throttled and restored, beside the same run with adaptation off."""

import argparse
import time
from dataclasses import replace

from lab import RunError, display, options, trial
from lab.network import testbed_refusal
from lab.process import run_main
from lab.scenario import Cluster, Fault, Scenario
from lab.trial import Record

TITLES = ("Shunt", "Shunt with SHUNT_ADAPT=off")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/demo", description=__doc__)
    parser.add_argument("--relays", action="store_true", help="use relays even where namespaces are allowed")
    parser.add_argument("--seconds", type=options.whole(5, 3600), default=55, help="how long to run (default: 55)")
    return parser.parse_args()


def needs_relays() -> bool:
    refusal = testbed_refusal()
    if refusal:
        print(f"This machine does not allow the testbed's namespaces ({refusal}),")
        print("so relays throttle loopback links instead.\n")
    return refusal is not None


def chart(scenario: Scenario, fault: Fault, records: tuple[Record, Record]) -> None:
    while not all(record.calls for record in records):
        if any(record.finished and not record.calls for record in records):
            return
        time.sleep(0.05)
    print(display.paint(f"{'time':>8}  {TITLES[0]:{display.COLUMN_WIDTH}}  {TITLES[1]}", display.BOLD))
    commentary = display.Commentary(scenario, fault, records[0])
    start = records[0].calls[0].start
    while not any(record.finished for record in records):
        time.sleep(1 - (time.time() - start) % 1)
        now = time.time()
        commentary.catch_up(now)
        display.print_row(f"{now - start:.0f} s", [display.latest_bar(scenario, record, now) for record in records])


def summarise(scenario: Scenario, records: tuple[Record, Record]) -> None:
    swaps = (call.end for call in records[0].between(records[0].cut, records[0].restore) if call.swaps)
    adapted_at = next(swaps, 0)
    phases = {
        "healthy": [record.between(0, record.cut) for record in records],
        "slow NIC": [record.between(max(record.cut, adapted_at), record.restore) for record in records],
        "restored": [record.between(record.restore) for record in records],
    }
    print(display.paint(f"\n{'median':>8}", display.BOLD))
    for name, runs in phases.items():
        cells = [
            display.bar(scenario, trial.median_seconds(calls, name)) if calls else "no whole call" for calls in runs
        ]
        display.print_row(name, cells)
    if all(phases["slow NIC"]):
        adapted, fixed = (trial.median_seconds(calls, "with the slow NIC") for calls in phases["slow NIC"])
        since = ", from the swap on" if adapted_at else ""
        print(f"\nWith the slow NIC{since}, adapting was {fixed / adapted:.1f}x as fast as not adapting.")
    print(f"The links allow {scenario.bound():.2f} s a call, or {scenario.bound(True):.2f} s with the slow NIC.")
    print("Every result was checked on every rank, and was right.")


def main() -> None:
    arguments = parse_arguments()
    seconds = arguments.seconds
    cluster = Cluster(relays=arguments.relays or needs_relays())
    fault = Fault(host=2, rail=1, fraction=0.1, cut_at=seconds * 0.08, restore_at=seconds * 0.78)
    scenario = Scenario(cluster, seconds=seconds, fault=fault)
    print(f"{options.size_text(scenario.size)} float all-reduces on two emulated clusters, side by side, each of")
    print(f"{cluster}.\n", flush=True)
    with trial.running(scenario) as adapted, trial.running(replace(scenario, adapt="off")) as fixed:
        chart(scenario, fault, (adapted, fixed))
    if max(adapted.cut, fixed.cut) > time.time():
        raise RunError("the NIC was never throttled")
    summarise(scenario, (adapted, fixed))


if __name__ == "__main__":
    run_main("demo", main)
