"""Shunt beside Open MPI, UCC and Gloo, and beside the hardware's limit, on a healthy machine.

Times on a shared machine drift by more than the differences in question. So all libraries are started at once, and take
turns of a few milliseconds at each call. A ratio is the median over the rounds of turns.
"""

import argparse
import math
import os
import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass

from lab import TESTBED, RunError, options
from lab.bench_options import add_size_options, require_testbed, sizes_of
from lab.contenders import BARE_LOOP, CONDA, SHUNT_ENTRY, Arena, Call, Contender, Entry, enter, peers
from lab.options import size_text
from lab.report import Plot, Report

COLLECTIVES = ("all_reduce", "all_gather", "reduce_scatter", "broadcast", "all_to_all")
TURN_SECONDS = 0.002
HOPELESS = 4
"""An entry that is this many times slower than a peer in two rounds gets no more turns at that call."""
LEAST_BROADCAST = 64 << 10
"""Below this a peer's root just leaves its data and returns, while Shunt's waits to hear that the ranks agree."""
LEAST_FOR_BARE_LOOP = 256 << 10


@dataclass(frozen=True)
class Result:
    call: Call
    seconds: dict[str, float]
    """The median of each entry."""
    best_peer: str
    speedup: float
    """The best peer's time over Shunt's."""
    of_bare_loop: float | None


def median_ratio(above: list[float], below: list[float]) -> float:
    return statistics.median(one / other for one, other in zip(above, below, strict=False))


def time_turns(contenders: Sequence[Contender], call: Call, rounds: int, turn: float) -> dict[str, list[float]]:
    counts = {}
    for contender in contenders:
        if (seconds := contender.turn(call, 1, check=True)) is not None:
            seconds = contender.turn(call, 16) or seconds if seconds < turn / 16 else seconds
            counts[contender] = math.ceil(turn / seconds)
    times: dict[Contender, list[float]] = {contender: [] for contender in counts}
    for number in range(rounds):
        for contender in list(counts)[:: -1 if number % 2 else 1]:
            times[contender].append(contender.turn(call, counts[contender]) or math.inf)
        if number == 1:
            rivals = [contender for contender in counts if contender.entry not in (SHUNT_ENTRY, BARE_LOOP)]
            for rival in rivals:
                if any(min(times[rival]) > HOPELESS * max(times[other]) for other in rivals):
                    del counts[rival]
    return {contender.entry.name: seconds for contender, seconds in times.items()}


def judge(call: Call, times: dict[str, list[float]]) -> Result:
    ratios = {name: median_ratio(seconds, times[SHUNT_ENTRY.name]) for name, seconds in times.items()}
    best = min(set(times) - {SHUNT_ENTRY.name, BARE_LOOP.name}, key=lambda name: ratios[name])
    medians = {name: statistics.median(seconds) for name, seconds in times.items()}
    return Result(call, medians, best, ratios[best], ratios.get(BARE_LOOP.name))


@contextmanager
def field(entries: Sequence[Entry], arena: Arena) -> Iterator[list[Contender]]:
    with ExitStack() as stack:
        yield [stack.enter_context(enter(entry, arena)) for entry in entries]


def contest(arena: Arena, arguments: argparse.Namespace, limit: Sequence[Entry] = ()) -> tuple[list[Result], str]:
    """Also names the libraries. Each rank's block has at least one element."""
    calls = [
        Call(collective, size, in_place)
        for collective in arguments.collectives
        for size in sizes_of(arguments)
        for in_place in (False, True)
        if size >= 4 * (1 if collective in ("all_reduce", "broadcast") else arena.ranks)
    ]
    if not calls:
        raise RunError("--largest leaves some rank no element")
    # Where ranks share cores, a turn must span several of the scheduler's slices. TCP starts slowly after a pause.
    turn = TURN_SECONDS * (10 if arena.crowded or arena.over_tcp else 1)
    with field([SHUNT_ENTRY, *limit, *peers(arena)], arena) as contenders:
        results = [judge(call, time_turns(contenders, call, arguments.repeats, turn)) for call in calls]
    versions = sorted({contender.version for contender in contenders if contender.entry not in limit})
    versions += [path.name.rsplit("-", 1)[0].upper().replace("-", " ") for path in CONDA.glob("conda-meta/ucc-*.json")]
    return results, ", ".join(versions) + ("" if CONDA.exists() else "; UCC is not installed")


def microseconds(seconds: float) -> str:
    return f"{seconds * 1e6:,.0f}" if seconds >= 1e-4 else f"{seconds * 1e6:#.3g}"


def best_of(result: Result, library: str) -> str:
    times = [seconds for name, seconds in result.seconds.items() if name.split(",")[0] == library]
    return microseconds(min(times)) if times else ""


def tabulate(results: list[Result], collectives: Sequence[str]) -> list[list[str]]:
    """The times of the first collective, and the ratios of all."""
    libraries = list(dict.fromkeys(name.split(",")[0] for result in results for name in result.seconds))
    by_call = {result.call: result for result in results}
    table = [["Size", *(f"{library} (µs)" for library in libraries), *(f"`{name}`" for name in collectives)]]
    for size in sorted({call.size for call in by_call}):
        first = by_call.get(Call(collectives[0], size))
        row = [size_text(size), *(best_of(first, library) if first else "" for library in libraries)]
        for collective in collectives:
            pair = [by_call.get(Call(collective, size, in_place)) for in_place in (False, True)]
            row.append(", ".join(f"{result.speedup:.2f}" for result in pair if result))
        table.append(row)
    return table


def describe(result: Result) -> str:
    return f"`{result.call.collective}` of {size_text(result.call.size)}{' in place' * result.call.in_place}"


def summarise(results: list[Result]) -> list[str]:
    counted = [r for r in results if r.call.collective != "broadcast" or r.call.size >= LEAST_BROADCAST] or results
    worst = min(counted, key=lambda result: result.speedup)
    losses = sum(result.speedup < 1 for result in counted)
    aside = f", leaving out broadcasts below {size_text(LEAST_BROADCAST)}" * (len(counted) < len(results))
    notes = [
        f"- Shunt is behind in {losses} of {len(counted)} cases{aside}. "
        f"The lowest ratio is {worst.speedup:.2f}, for {describe(worst)}, against {worst.best_peer}."
    ]
    if sums := [result for result in results if result.call.collective == "all_reduce"]:
        mean = statistics.geometric_mean(result.speedup for result in sums)
        notes.append(f"- The geometric mean for `all_reduce` is {mean:.2f}.")
    if parts := [r.of_bare_loop for r in sums if r.of_bare_loop and r.call.size >= LEAST_FOR_BARE_LOOP]:
        reach = f"{min(parts):.0%} to {max(parts):.0%}"
        notes.append(f"- From {size_text(LEAST_FOR_BARE_LOOP)} up it has {reach} of the bare loop's speed.")
    return notes


def report(place: str, arena: Arena, arguments: argparse.Namespace, limit: Sequence[Entry] = ()) -> Report:
    results, versions = contest(arena, arguments, limit)
    title = (
        f"{place}; {versions}. Times are for `{arguments.collectives[0]}` of floats, out of place. The other columns "
        f"have the best peer's time over Shunt's, out of place and in place, as medians of {arguments.repeats} rounds."
    )
    curves = {
        collective: [(r.call.size, r.speedup) for r in results if r.call == Call(collective, r.call.size)]
        for collective in arguments.collectives
    }
    figures: dict[str, object] = {"versions": versions, "results": [asdict(result) for result in results]}
    plot = Plot("The best peer's time over Shunt's, out of place", curves) if len(curves) > 1 else None
    return Report(
        title, tabulate(results, arguments.collectives), figures, summarise(results), markdown=True, plot=plot
    )


def shm(arguments: argparse.Namespace) -> Report:
    """Shunt against its peers and a bare copy-and-add loop, on two ranks over shared memory."""
    return report("Two ranks over shared memory", Arena(2), arguments, [BARE_LOOP])


def crowd(arguments: argparse.Namespace) -> Report:
    """Shunt against its peers over shared memory, with more ranks than cores."""
    cores = sorted(os.sched_getaffinity(0))[: arguments.cores]
    os.sched_setaffinity(0, cores)
    arena = Arena(arguments.ranks, crowded=arguments.ranks > len(cores))
    return report(f"{arena.ranks} ranks on {len(cores)} cores", arena, arguments)


def tcp(arguments: argparse.Namespace) -> Report:
    """Shunt against its peers between two hosts of the testbed, over TCP with no limit on its rate."""
    if "TESTBED_HOSTS" not in os.environ:
        require_testbed()
        os.execv(TESTBED, [TESTBED, "run", "-H2", "-R1", sys.executable, "-m", "lab.bench", *sys.argv[1:]])
    return report("Two hosts over TCP", Arena(2, over_tcp=True), arguments)


def halves(arguments: argparse.Namespace) -> Report:
    """The bytes a second of bfloat16 and float16 sums as a part of float's, on two ranks over shared memory."""
    types = ("bfloat16", "float16")
    table = [["Size", *(f"`{name}`" for name in types)]]
    results = []
    with enter(SHUNT_ENTRY, Arena(2)) as shunt:
        for size in sizes_of(arguments):
            times: dict[str, list[float]] = {name: [] for name in ("float32", *types)}
            count = math.ceil(TURN_SECONDS / (shunt.turn(Call("all_reduce", size), 16, check=True) or math.inf))
            for _ in range(arguments.repeats):
                for name, seconds in times.items():
                    seconds.append(shunt.turn(Call("all_reduce", size, type=name), count, check=True) or math.inf)
            parts = {name: median_ratio(times["float32"], times[name]) for name in types}
            results.append({"size": size, **parts})
            table.append([size_text(size), *(f"{part:.0%}" for part in parts.values())])
    title = "The bytes a second of an all-reduce on two ranks over shared memory, as a part of float's."
    return Report(title, table, {"results": results}, markdown=True)


def options_for(
    collectives: Sequence[str], smallest: str, largest: str, factor: int
) -> Callable[[argparse.ArgumentParser], None]:
    def add(parser: argparse.ArgumentParser) -> None:
        add_size_options(parser, smallest, largest, factor, repeats=9)
        if collectives:
            parser.add_argument("--collectives", nargs="+", choices=COLLECTIVES, default=collectives, help="to time")

    return add


def add_crowd_options(parser: argparse.ArgumentParser) -> None:
    options_for(COLLECTIVES, "32", "16M", 8)(parser)
    parser.add_argument("--ranks", type=options.whole(2, 64), default=8, help="processes of each library")
    parser.add_argument("--cores", type=options.whole(1), default=2, help="that they may use")


MEASUREMENTS = {
    shm: options_for(COLLECTIVES, "8", "64M", 2),
    halves: options_for((), "16", "64M", 16),
    tcp: options_for(COLLECTIVES[:1], "8", "16M", 2),
    crowd: add_crowd_options,
}
