"""Writes history.csv and later.csv for a simulated pump: a row a second, and a new state every two minutes."""

import csv
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

START = datetime(2025, 3, 4, tzinfo=UTC)
STATES = ("idle", "pumping", "cavitating")
rng = random.Random(0)


def row(second):
    state = STATES[second // 120 % 3]
    running = state != "idle"
    sensors = {
        "current": rng.gauss(4.2 if running else 0.3, 0.3),
        "pressure": rng.gauss(2.0, 0.6 if state == "cavitating" else 0.1),
        "voltage": rng.gauss(230, 1),
        "ambient": rng.gauss(21, 0.2),
        "humidity": rng.gauss(40, 1),
        "light": rng.gauss(300, 20),
        "tank_level": rng.gauss(1.5, 0.05),
        "inlet_temp": rng.gauss(12, 0.2),
    }
    time = (START + timedelta(seconds=second)).isoformat()
    return {"time": time, "state": state} | {name: round(value, 2) for name, value in sensors.items()}


for name, seconds in {"history.csv": range(7200), "later.csv": range(7200, 9000)}.items():
    rows = [row(second) for second in seconds]
    with Path(name).open("w", newline="") as file:
        table = csv.DictWriter(file, rows[0])
        table.writeheader()
        table.writerows(rows)
    print(f"Simulated {len(rows):,} rows in {name}.")
