"""Runs clang-tidy on source files in batches, for scripts/lint.

Most of a file's time goes to library headers that its neighbours include too. So files with the same compiler flags
are checked as one. A batch that fails is halved, since two files may use the same private name, and only what is wrong
with a file by itself is reported.
"""

import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# Enough for the largest layer.
BATCH_SIZE = 48
# Unlike Debian's default version, this one does not search system headers, which took half the time.
TIDY = ["clang-tidy-22", "--quiet", "--extra-arg=-Wno-unknown-warning-option", "--extra-arg=-Wno-error"]


def list_commands(build: Path) -> list[dict[str, str]]:
    """The build's compile commands, with one for each file of a unity build in place of that of its batch."""
    commands = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        is_unity = source.parent.name == "Unity"
        for file in re.findall(r'#include "(.+)"', source.read_text()) if is_unity else [entry["file"]]:
            commands.append({**entry, "file": file, "command": entry["command"].replace(entry["file"], file)})
    return commands


def make_batches(commands: list[dict[str, str]], files: list[Path]) -> list[list[Path]]:
    flags: dict[Path, str] = defaultdict(str)
    # A file that several targets compile is checked with the flags of each.
    for entry in commands:
        flags[Path(entry["file"])] += re.sub(r" -o \S+ -c \S+$", "", entry["command"])
    groups: dict[str, list[Path]] = defaultdict(list)
    for file in files:
        groups[flags.get(file, str(file))].append(file)
    batches = []
    for group in groups.values():
        count = -(-len(group) // BATCH_SIZE)
        batches += [group[len(group) * index // count : len(group) * (index + 1) // count] for index in range(count)]
    return sorted(batches, key=len, reverse=True)


def find_faults(database: Path, batch: list[Path]) -> str:
    command = [*TIDY, "-p", str(database), str(batch[-1])]
    if len(batch) > 1:
        command += ["--checks=-bugprone-suspicious-include", *(f"--extra-arg=-include{file}" for file in batch[:-1])]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    if result.returncode == 0:
        return ""
    if len(batch) == 1:
        return result.stdout or f"{batch[0]}: clang-tidy ended with status {result.returncode}\n"
    cause = next((line for line in result.stdout.splitlines() if "error:" in line), "")
    print(f"tidy: halving {len(batch)} files after: {cause}", flush=True)
    return find_faults(database, batch[: len(batch) // 2]) + find_faults(database, batch[len(batch) // 2 :])


def main() -> int:
    build, *files = (Path(argument).resolve() for argument in sys.argv[1:])
    commands = list_commands(build)
    database = build / "tidy"
    database.mkdir(exist_ok=True)
    (database / "compile_commands.json").write_text(json.dumps(commands))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        faults = "".join(pool.map(lambda batch: find_faults(database, batch), make_batches(commands, files)))
    print(faults, end="")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
