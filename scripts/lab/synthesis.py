"""How near the optimum synthesis gets, and how soon."""

import csv
import json
import random
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from lab import SCRIPTS
from lab.offline import shunt
from lab.report import Report

REFERENCES = SCRIPTS.parent / "tests" / "fabrics"
COLLECTIVES = ("all_gather", "all_reduce", "all_to_all")
HALF_OF_LAST_DIGIT = 0.00005
"""The optima are rounded to four decimals, so the true one may be this much higher."""
NIC_STATES = ("healthy", "one at 10%", "one dead", "all in 10..25")


def write_boxes(path: Path, gpus: int, network: str, state: str, generator: random.Random) -> None:
    shunt("topo", "a100", "--boxes", gpus // 8, "--network", network, "--no-rails", "-o", path)
    fabric = json.loads(path.read_text())
    rates = dict.fromkeys((f"gpu{gpu}" for gpu in range(gpus)), 25.0)
    if state == "all in 10..25":
        rates = {name: generator.uniform(10, 25) for name in rates}
    elif state != "healthy":
        rates[generator.choice(list(rates))] = 0 if state == "one dead" else 2.5
    for link in fabric["links"]:
        if link["gbytes_per_s"] == 25:
            link["gbytes_per_s"] = rates[link["src"] if link["src"] in rates else link["dst"]]
    path.write_text(json.dumps(fabric))


def speed(sizes: list[int], network: str, seed: int) -> Report:
    generator = random.Random(seed)
    table = [["GPUs", "NICs", "collective", "of the bound", "time (s)", "memory (MiB)", "steps"]]
    results = []
    with tempfile.TemporaryDirectory() as folder:
        fabric, schedule = Path(folder, "fabric.json"), Path(folder, "schedule.pb")
        for gpus, state in ((gpus, state) for gpus in sizes for state in NIC_STATES):
            write_boxes(fabric, gpus, network, state, generator)
            for collective in COLLECTIVES[:2]:
                outcome = shunt("synth", fabric, "--collective", collective, "-o", schedule)
                share, steps = 1 - outcome.figures["gap"], outcome.figures["schedules"][0]["steps"]
                cells = [gpus, state, collective, f"{share:.2%}", f"{outcome.seconds:.2f}", outcome.peak_bytes >> 20]
                table.append([str(cell) for cell in [*cells, steps]])
                case = {"gpus": gpus, "nics": state, "collective": collective}
                results.append(case | {"of_bound": share, "seconds": outcome.seconds, "peak_bytes": outcome.peak_bytes})
    return Report(f"Synthesis for boxes of 8 A100s, network {network}, seed {seed}", table, {"results": results})


def write_irregular(path: Path, generator: random.Random) -> None:
    """A random tree over up to 24 GPUs and some switches, with further random cables."""
    gpus = [f"gpu{index}" for index in range(generator.randint(2, 24))]
    names = gpus + [f"switch{index}" for index in range(generator.choice([0, 0, 1, 2, 4, 6]))]
    order = generator.sample(names, len(names))
    pairs = [[order[index], generator.choice(order[:index])] for index in range(1, len(order))]
    pairs += [generator.sample(names, 2) for _ in range(generator.randint(0, 3 * len(gpus)))]
    decades = generator.choice([0.5, 2, 4])
    links = []
    for first, second in pairs:
        rate = round(10 ** generator.uniform(0, decades), 1)
        links += [{"src": src, "dst": dst, "gbytes_per_s": rate} for src, dst in ((first, second), (second, first))]
    nodes = [{"name": name, "kind": "gpu" if name in gpus else "switch"} for name in names]
    path.write_text(json.dumps({"nodes": nodes, "links": links}))


def compare(folder: Path, optima: str) -> Iterator[tuple[float, float]]:
    """For each optimum of a table as bound.py prints it: the part of it that the written file reaches, and the time."""
    with tempfile.NamedTemporaryFile() as schedule:
        for row in csv.DictReader(optima.splitlines(), delimiter="\t"):
            for collective in COLLECTIVES:
                made = shunt("synth", folder / f"{row['topology']}.json", "-c", collective, "-o", schedule.name)
                algbw = shunt("verify", schedule.name).figures["schedules"][0]["algbw_gbytes_per_s"]
                yield algbw / (float(row[collective]) + HALF_OF_LAST_DIGIT), made.seconds


def optima(irregular: int, seed: int) -> Report:
    generator = random.Random(seed)
    results = {"reference": list(compare(REFERENCES, (REFERENCES / "expected.tsv").read_text()))}
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"irregular{index}.json") for index in range(irregular)]
        for path in paths:
            write_irregular(path, generator)
        command = [str(SCRIPTS / "bound.py"), *map(str, paths)]
        independent = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
        results["irregular"] = list(compare(Path(folder), independent))
    table = [["fabrics", "optima", "least", "greatest", "slowest (s)"]]
    figures: dict[str, object] = {}
    for name, pairs in results.items():
        shares, seconds = zip(*pairs, strict=True)
        table.append([name, str(len(pairs)), f"{min(shares):.3%}", f"{max(shares):.3%}", f"{max(seconds):.2f}"])
        figures[name] = {"optima": len(pairs), "least": min(shares), "greatest": max(shares)}
    return Report(f"Schedules as written, against scripts/bound.py's optima, seed {seed}", table, figures)
