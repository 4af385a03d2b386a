"""Puts a measurement's table and plot into the performance page."""

import os
import re
import subprocess
from pathlib import Path

from lab import SCRIPTS, RunError
from lab.report import Plot, Report

PAGE = SCRIPTS.parent / "docs" / "performance.md"


def describe_machine() -> str:
    facts = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    family = f" (family {facts['cpu family']})" if "cpu family" in facts else ""
    virtual = ", virtual" if "hypervisor" in facts.get("flags", "").split() else ""
    return f"{os.cpu_count()} cores of {facts.get('model name', os.uname().machine)}{family}{virtual}"


def draw(plot: Plot, path: Path) -> None:
    """The curves are ratios over sizes, so both axes are logarithmic."""
    curves = ", ".join(f"'-' with linespoints pointsize 0.5 title '{name}'" for name in plot.curves)
    script = [
        "set terminal svg size 760,360 noenhanced font 'sans,12' background 'white'",
        f'set title "{plot.title}"',
        "set logscale xy 2; set grid; set key bottom right; set xtics 16; set format x '%.0b %BB'; set format y '%g'",
        f"plot 1 linecolor 'black' notitle, {curves}",
    ]
    for points in plot.curves.values():
        script += [*(f"{size} {value}" for size, value in points), "e"]
    drawn = subprocess.run(["gnuplot"], input="\n".join(script), capture_output=True, text=True, check=False)
    if drawn.returncode != 0:
        raise RunError(f"gnuplot failed: {drawn.stderr.strip()}")
    path.parent.mkdir(exist_ok=True)
    path.write_text(drawn.stdout)


def place_of(name: str, text: str) -> re.Match[str]:
    if place := re.search(rf"<!-- bench {name} -->\n(.*?)<!-- end -->", text, re.DOTALL):
        return place
    raise RunError(f"--write: {PAGE.name} has no place for {name}; its table there is a digest of the output")


def write(name: str, words: list[str], report: Report, page: Path = PAGE) -> None:
    """`words` are the measurement's arguments."""
    text = page.read_text()
    place = place_of(name, text)
    section = f"`{' '.join(['scripts/bench', *words])}`, on {describe_machine()}.\n{report}\n"
    if report.plot:
        draw(report.plot, page.parent / "plots" / f"{name}.svg")
        section += f"\n![{report.plot.title}](plots/{name}.svg)\n"
    page.write_text(text[: place.start(1)] + section + text[place.end(1) :])
