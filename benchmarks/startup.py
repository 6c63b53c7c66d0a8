"""`edgefs --help` and `edgefs status` as whole processes, beside `python -c "import numpy"`; the best of 15 turns.

The stores have 64 and 640 channels of an hour at 1 Hz.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.harness import best_of, print_table, run_process
from edgefs.readings import Series
from edgefs.store import Store
from edgefs.units import SECOND
from tests.support import EDGEFS


def main():
    commands = {"import numpy": [sys.executable, "-c", "import numpy"], "edgefs --help": [*EDGEFS, "--help"]}
    with tempfile.TemporaryDirectory() as folder:
        for channels in (64, 640):
            state = Path(folder, str(channels))
            values = np.random.default_rng().normal(size=(channels, 3600)).round(2)
            Store(state).add([{f"c{n}": Series(np.arange(3600) * SECOND, row) for n, row in enumerate(values)}])
            commands[f"edgefs status, {channels} channels"] = [*EDGEFS, "status", "--state", state]
        seconds = best_of({name: partial(run_process, command, (0, 1)) for name, command in commands.items()}, 15)
    rows = [(name, 1000 * time_s, time_s / seconds["import numpy"]) for name, time_s in seconds.items()]
    print_table("Start-up", ("command", "ms", "times `import numpy`"), rows)


if __name__ == "__main__":
    main()
