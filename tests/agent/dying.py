"""`python -m tests.agent.dying FOLDER`: kill an update at each line that it runs, then start again from its files.

FOLDER holds `before/` (an agent's state) and `new.onnx`. Prints, for each kill, the model that then runs and the one
that runs once the offer has come again.
"""

import os
import shutil
import signal
import sys
from itertools import count
from pathlib import Path

from edgefs.agent.slots import Slots
from edgefs.agent.updater import Updater
from tests.agent.offers import deliver, offer
from tests.protocol.examples import KEY


def die_at(step):
    lines = count()

    def trace(frame, event, _):
        if not frame.f_code.co_filename.endswith(("slots.py", "updater.py", "disk.py")):
            return None
        if event == "line" and next(lines) == step:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace

    sys.settrace(trace)


def update(slots, payload):
    deliver(Updater(slots, "pi", [KEY.public_key()], 1 << 20), offer(payload, 9), payload, len(payload) // 2 + 1)


def main(folder):
    payload, work = (folder / "new.onnx").read_bytes(), folder / "work"
    for step in count():
        shutil.rmtree(work, ignore_errors=True)
        slots = Slots(shutil.copytree(folder / "before", work))
        if not (child := os.fork()):
            die_at(step)
            update(slots, payload)
            os._exit(0)
        if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) != -signal.SIGKILL:
            return
        slots = Slots(work)
        slots.model.self_test()
        survivor = slots.model.id
        update(slots, payload)
        print(survivor, slots.model.id, flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
