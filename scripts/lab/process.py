"""Child processes that cannot outlive this one."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import IO, NoReturn

from lab import RunError


@contextmanager
def child(
    command: Sequence[str],
    settings: Mapping[str, str] | None = None,
    stdout: int | None = None,
    stderr: IO[str] | int | None = None,
) -> Iterator[subprocess.Popen[str]]:
    """Runs `command` until the block ends, or until the calling thread does, however that happens."""
    with subprocess.Popen(
        ["setpriv", "--pdeathsig", "KILL", *command],
        env={**os.environ, **(settings or {})},
        stdin=subprocess.DEVNULL,
        stdout=stdout,
        stderr=stderr,
        text=True,
        # Ctrl-C then reaches this process alone, and the children report no failure of their own.
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def output_of(command: Sequence[str], name: str = "a run") -> str:
    """Waits for `command`. What it writes to standard error is shown only if it fails."""
    with child(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        output, errors = process.communicate()
    if process.returncode != 0:
        raise RunError(f"{name} failed:\n{errors.rstrip()}")
    return output


def run_main(name: str, main: Callable[[], None]) -> NoReturn:
    """Turns failures and interruptions into a message and an exit status."""
    try:
        main()
    except RunError as error:
        sys.exit(f"{name}: {error}")
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except BrokenPipeError:
        os._exit(128 + signal.SIGPIPE)  # An ordinary exit would try to flush the pipe again.
    sys.exit(0)
