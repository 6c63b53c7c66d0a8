"""What format_1.db holds: every form of chunk and of journal block. The file was written once and must never change."""

import math
from pathlib import Path

import numpy as np

from edgefs.readings import Series
from edgefs.store import Interval
from tests.store.support import pairs

SAMPLE = Path(__file__).with_suffix(".db")
TIMES = [1_741_082_400_000_000 + 1000 * (20 * n + n * n % 7) for n in range(300)]
CHUNKED = {
    "decimal": [0.1 + 0.2 if n == 50 else (2000 + n * n % 311) / 100 for n in range(300)],
    "table": [n * n % 11 * (1 / 3) + 1 / 7 for n in range(300)],
    "float32": [float(np.float32((n - 99) / 701)) for n in range(300)],
    "float64": [(n - 99) / 701 for n in range(300)],
    "words": [["idle", "läuft", math.nan, 7.0][n // 75] for n in range(300)],
}
INTERVALS = [Interval("idle", TIMES[0], TIMES[99]), Interval("busy", TIMES[99], None)]


def expected():
    chunked = {(name, True): pairs(Series.of(TIMES, values)) for name, values in CHUNKED.items()}
    return chunked | {
        ("row", True): [(1, "1.5"), (2, "'word'")],
        ("row", False): [(3, "nan")],
        ("array", True): [(1, "0.25"), (2, "0.5")],
    }
