"""Writes fruit.csv: a simulated grading line, where each row is one apple. Two of its six measurements matter."""

import random
from pathlib import Path

rng = random.Random(0)
with Path("fruit.csv").open("w") as file:
    print("grade,firmness,sugar,weight,width,belt_speed,temperature", file=file)
    for _ in range(600):
        grade, firmness, sugar = rng.choice([("unripe", 80, 9), ("ripe", 80, 14), ("soft", 50, 14)])
        usual = [(firmness, 5), (sugar, 0.8), (160, 20), (75, 5), (0.5, 0.02), (8, 1)]
        print(grade, *(round(rng.gauss(mean, spread), 2) for mean, spread in usual), sep=",", file=file)
print("Simulated 600 rows in fruit.csv.")
