"""Writes bearing.csv: a simulated three-axis accelerometer at 1 kHz on a shaft that turns 25 times a second.

Imbalance shakes x once a turn. A worn bearing rings along z at 310 Hz. main.c simulates the same machine.
"""

from pathlib import Path

import numpy as np

rng = np.random.default_rng(0)
milliseconds = np.arange(72_000)
t = milliseconds / 1000
condition = np.array(["healthy", "imbalance", "worn"])[milliseconds // 2000 % 3]

x, y, z = rng.uniform(-0.2, 0.2, (3, len(t)))
x += np.where(condition == "imbalance", 0.5, 0.1) * np.sin(2 * np.pi * 25 * t)
z += 1 + np.where(condition == "worn", 0.3, 0) * np.sin(2 * np.pi * 310 * t)

with Path("bearing.csv").open("w") as file:
    print("time,x,y,z,condition", file=file)
    for row in zip(1_741_082_400_000 + milliseconds, x.round(3), y.round(3), z.round(3), condition, strict=True):
        print(*row, sep=",", file=file)
print(f"Simulated {len(t):,} samples in bearing.csv.")
