"""Reproduces the figures in the documentation, each as a ratio taken in one run."""

import argparse
import json
import sys
from dataclasses import replace

from lab import (
    RunError,
    alignment,
    contest,
    experts,
    fault_commands,
    footprint,
    gradients,
    iterations,
    links,
    lossless,
    lossy,
    options,
    overhead,
    page,
    plugin,
    predictions,
    scale,
    search,
    synthesis,
    verdicts,
    wired,
)
from lab.bench_options import add_cluster_options, add_size_options, add_verbose_option, cluster_of, on_memory
from lab.process import run_main
from lab.report import Report
from lab.scenario import Event, Kind, Scenario

DEFAULT_NICS = ((0, 1, 100), (1, 1, 100), (2, 1, 100), (3, 1, 100), (1, 0, 50))


def healthy(arguments: argparse.Namespace) -> Report:
    """How near healthy links get to their bound, and whether busy cores and a late rank provoke a change of plan."""
    if arguments.late_rank >= arguments.hosts:
        raise RunError(f"--late-rank: the cluster has no rank {arguments.late_rank}")
    idle = Scenario(
        cluster_of(arguments), arguments.size, arguments.idle_calls, log_as="idle" if arguments.verbose else None
    )
    lateness = (f"--late-rank={arguments.late_rank}", f"--late-by={arguments.late_by}")
    busy = replace(idle, calls=arguments.calls, seconds=arguments.seconds, log_as=idle.log_as and "busy")
    return links.healthy(idle, busy, replace(busy, flags=lateness, log_as=idle.log_as and "late"), arguments.jobs)


def degraded(arguments: argparse.Namespace) -> Report:
    """One NIC is cut in mid-run and later restored; Open MPI's ring then meets the same fault."""
    host, rail = arguments.victim
    if arguments.fraction >= 1:
        raise RunError("--fraction must be below 1")
    fault = Event(Kind.SLOW, host, rail, arguments.before, arguments.fraction)
    repair = fault.healed(arguments.before + arguments.hold)
    scenario = Scenario(cluster_of(arguments, (host, rail)), arguments.size, seconds=repair.at + arguments.after)
    return on_memory(
        arguments, lambda: links.degraded(replace(scenario, events=(fault, repair), memory=arguments.memory))
    )


def optima(arguments: argparse.Namespace) -> Report:
    """Synthesised schedules against independent optima, on the reference fabrics and on random irregular ones."""
    return synthesis.optima(arguments.irregular, arguments.seed)


def synth(arguments: argparse.Namespace) -> Report:
    """The time and memory that synthesis takes for boxes of A100s, healthy and degraded."""
    if any(gpus % 8 for gpus in arguments.gpus):
        raise RunError("--gpus must be multiples of 8")
    return synthesis.speed(arguments.gpus, arguments.network, arguments.seed)


def predicted(arguments: argparse.Namespace) -> Report:
    """Built-in and synthesised schedules on uneven rails, against their predicted and simulated times."""
    nics = tuple((int(host), int(rail), mbits) for host, rail, mbits in arguments.nic or DEFAULT_NICS)
    if not all(0 <= host < arguments.hosts and 0 <= rail < arguments.rails and mbits > 0 for host, rail, mbits in nics):
        raise RunError("--nic needs a host and a rail of the cluster, and a positive rate")
    cluster = replace(cluster_of(arguments), ranks_per_host=arguments.ranks_per_host, other_nics=nics)
    return predictions.compare(Scenario(cluster, arguments.size, arguments.calls, adapt="off"))


def add_synthesis_options(optima_parser: argparse.ArgumentParser, synth_parser: argparse.ArgumentParser) -> None:
    optima_parser.add_argument("--irregular", type=options.whole(1), default=40, help="random fabrics")
    synth_parser.add_argument("--gpus", type=options.whole(16), nargs="+", default=[32, 256, 1024], help="sizes")
    synth_parser.add_argument("--network", choices=("switch", "rails"), default="switch", help="between boxes")
    for parser in (optima_parser, synth_parser):
        parser.add_argument("--seed", type=options.whole(0), default=1, help="of the random choices")


def add_predicted_options(parser: argparse.ArgumentParser) -> None:
    add_cluster_options(parser)
    parser.set_defaults(size="32M")
    parser.add_argument("--ranks-per-host", type=options.whole(1, 16), default=2, help="ranks on each host")
    parser.add_argument("--calls", type=options.whole(1), default=5, help="calls of each schedule")
    parser.add_argument(
        "--nic",
        type=float,
        nargs=3,
        action="append",
        metavar=("HOST", "RAIL", "MBITS"),
        help=f"a NIC of another rate, in place of {DEFAULT_NICS}",
    )


def add_healthy_options(parser: argparse.ArgumentParser) -> None:
    add_cluster_options(parser)
    parser.add_argument("--idle-calls", type=options.whole(1), default=40, help="calls with the cores otherwise idle")
    parser.add_argument("--calls", type=options.whole(1), default=200, help="calls with the cores kept busy")
    parser.add_argument("--seconds", type=options.positive, help="how long to keep them busy, in place of --calls")
    parser.add_argument(
        "--late-rank", type=options.whole(0), default=1, help="in the last run, late for half the calls"
    )
    parser.add_argument("--late-by", type=options.positive, default=0.05, help="seconds")
    parser.add_argument("-j", "--jobs", type=options.whole(1, 2), default=1, help="2 makes the busy runs side by side")
    add_verbose_option(parser)


def add_degraded_options(parser: argparse.ArgumentParser) -> None:
    add_cluster_options(parser)
    parser.add_argument(
        "--victim", type=options.whole(0), nargs=2, metavar=("HOST", "RAIL"), default=[1, 1], help="the NIC to cut"
    )
    parser.add_argument("--memory", choices=("host", "device"), default="host", help="where Shunt's buffers are")
    parser.add_argument("--fraction", type=options.positive, default=0.1, help="what is left of its rate")
    parser.add_argument("--before", type=options.positive, default=4, help="seconds before the cut")
    parser.add_argument("--hold", type=options.positive, default=25, help="seconds from the cut to the repair")
    parser.add_argument("--after", type=options.positive, default=15, help="seconds after the repair")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    subparsers = parser.add_subparsers(required=True, metavar="MEASUREMENT")
    parsers = {}
    on_links = (healthy, degraded, wired.wired, experts.experts, lossless.lossless, lossy.lossy)
    on_testbed = (*on_links, *fault_commands.MEASUREMENTS)
    on_loopback = (overhead.overhead, alignment.alignment, *footprint.MEASUREMENTS, gradients.gradients)
    offline = (optima, synth, iterations.iterations, iterations.scoring, search.search)
    others = (predicted, scale.scale, plugin.plugin, verdicts.verdicts)
    for measure in (*contest.MEASUREMENTS, *on_testbed, *on_loopback, *offline, *others):
        parsers[measure] = subparsers.add_parser(
            measure.__name__,
            help=measure.__doc__,
            description=measure.__doc__,
            formatter_class=argparse.ArgumentDefaultsHelpFormatter,
        )
        parsers[measure].set_defaults(measure=measure)
        parsers[measure].add_argument("--json", action="store_true", help="print one JSON document")
        parsers[measure].add_argument("--write", action="store_true", help="also put it in docs/performance.md")
    add_healthy_options(parsers[healthy])
    add_degraded_options(parsers[degraded])
    add_size_options(parsers[overhead.overhead], smallest="1M", largest="64M", factor=4, repeats=31)
    add_synthesis_options(parsers[optima], parsers[synth])
    add_predicted_options(parsers[predicted])
    wired.add_options(parsers[wired.wired])
    lossless.add_options(parsers[lossless.lossless])
    lossy.add_options(parsers[lossy.lossy])
    gradients.add_options(parsers[gradients.gradients])
    iterations.add_iterations_options(parsers[iterations.iterations])
    iterations.add_scoring_options(parsers[iterations.scoring])
    search.add_options(parsers[search.search])
    scale.add_options(parsers[scale.scale])
    experts.add_options(parsers[experts.experts])
    plugin.add_options(parsers[plugin.plugin])
    verdicts.add_options(parsers[verdicts.verdicts])
    alignment.add_options(parsers[alignment.alignment])
    for measure, add_options in (contest.MEASUREMENTS | fault_commands.MEASUREMENTS | footprint.MEASUREMENTS).items():
        add_options(parsers[measure])
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    name = arguments.measure.__name__
    if arguments.write:
        page.place_of(name, page.PAGE.read_text())
    report: Report = arguments.measure(arguments)
    print(json.dumps({"title": report.title, **report.figures}) if arguments.json else report)
    if report.failed:
        sys.exit(1)
    if arguments.write:
        page.write(name, [word for word in sys.argv[1:] if word not in ("--write", "--json")], report)


if __name__ == "__main__":
    run_main("bench", main)
