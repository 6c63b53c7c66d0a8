"""One daemon to a state folder. The kernel drops the lock however its holder ends."""

import fcntl
import os
import time
from pathlib import Path
from typing import TextIO

from edgefs.errors import EdgefsError

_FILE_NAME = "daemon.lock"
_TRIES = 20


def acquire(state_dir: Path) -> TextIO:
    """The lock lasts until the file is closed."""
    try:
        state_dir.mkdir(parents=True, exist_ok=True)
        file = (state_dir / _FILE_NAME).open("a+")
    except OSError as error:
        raise EdgefsError(f"Cannot write in {state_dir}: {error.strerror}. Choose a folder with --state.") from None
    for _ in range(_TRIES):  # `is_held` takes the lock for a moment.
        if _try(file, fcntl.LOCK_EX):
            file.truncate(0)
            print(os.getpid(), file=file, flush=True)
            return file
        time.sleep(0.025)
    with file:
        file.seek(0)
        raise EdgefsError(
            f"Another daemon (process {file.read().strip()}) is already running on {state_dir}. "
            "Stop it, or choose another folder with --state."
        )


def is_held(state_dir: Path) -> bool:
    try:
        with (state_dir / _FILE_NAME).open() as file:
            return not _try(file, fcntl.LOCK_SH)
    except FileNotFoundError:
        return False


def _try(file: TextIO, kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
