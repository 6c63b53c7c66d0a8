"""BMOCO, which minimises size and error as two objectives.

"Improving Feature Selection for Infant Mortality Risk Assessment via Binary Multi-Objective Cheetah Optimization",
The Open Bioinformatics Journal 19, which builds on Akbari et al. 2022, "The Cheetah Optimizer".

Our copy of the paper lacks its equations, so this is the least certain of the methods. Our readings:
- Searching, waiting and attacking (Eq. 1-3) are the Cheetah Optimizer's, without its return home. The choice among
  them is drawn once per agent, by the paper's rule for H.
- All eight transfer functions give the chance of a flip (Eq. 7), and they take the new position, not the step.
  A waiting agent passes through them too, as in Algorithm 1.
- The last three bits of the prey name the transfer function, which then holds for the whole iteration.
- The prey is the archive member with the highest crowding distance, which is always one of the two ends. The single
  result has the highest finite distance, because the paper reports compromises.
- The population of 20 is ours.

Extensions, not in the paper: `transfer="v"` chooses among the V-shaped functions only, and a name fixes one function.
"""

import math
from collections.abc import Mapping
from typing import ClassVar, Literal

import numpy as np

from edgefs.compiled import kernel
from edgefs.optimizers.archive import Archive
from edgefs.optimizers.base import Masks, Optimizer, Steps
from edgefs.optimizers.params import Params
from edgefs.optimizers.stream import Stream, normal, uniform, uniforms
from edgefs.optimizers.transfer import TRANSFERS, transfer


class BmocoParams(Params, frozen=True):
    transfer: Literal["all", "v", "s1", "s2", "s3", "s4", "v1", "v2", "v3", "v4"] = "all"


class BMOCO(Optimizer[BmocoParams]):
    """Tell it errors alone: it counts the features itself. An agent is a mask followed by three selector bits."""

    name = "bmoco"
    Params = BmocoParams
    stronger: ClassVar[Mapping[str, object]] = {"transfer": "v"}
    least_population = 2
    rho = 1.0

    @classmethod
    def masks_per_iteration(cls, population: int) -> float:
        return (population + 2) / 2

    @property
    def result(self) -> Masks:
        return self.archive.compromise()[: self.width] if self.archive.members else self.best_mask

    def _run(self) -> Steps:
        self.archive: Archive[Masks] = Archive()
        masks = self._first_masks()
        costs = yield masks, None
        agents = np.hstack((masks, uniforms(self._stream, self.population, 3) < 0.5))
        for agent, size, cost in zip(agents.copy(), masks.sum(axis=1).tolist(), costs.tolist(), strict=True):
            self.archive.offer(size, cost, agent)
        for s in self._progress():
            moved = self._hunt(agents, s)
            masks = moved[:, : self.width].copy()
            sizes = [int(np.count_nonzero(mask)) for mask in masks]
            costs = yield masks, np.array([self.archive.bound(size) for size in sizes])
            for agent, size, cost in zip(moved, sizes, costs.tolist(), strict=True):
                self.archive.offer(size, cost, agent)

    def _hunt(self, agents: Masks, s: float) -> Masks:
        """Move a random group of the agents, and return copies of them."""
        prey = self.archive.members[0 if uniform(self._stream) < 0.5 else -1]
        function = self._function(prey)
        count = 2 + int(uniform(self._stream) * (self.population - 1))
        group = uniforms(self._stream, 1, self.population)[0].argsort()[:count].tolist()
        for i, neighbour in zip(group, [*group[1:], group[-2]], strict=True):
            _move(agents[i], agents[neighbour], prey, function, s, self._stream)
            self._repair(agents[i : i + 1, : self.width])  # Now, since the last agent follows one that has moved.
        return agents[group]

    def _function(self, prey: Masks) -> int:
        if self.params.transfer in TRANSFERS:
            return TRANSFERS.index(self.params.transfer)
        shape, high, low = prey[-3:].tolist()
        return 4 * (shape or self.params.transfer == "v") + 2 * high + low


@kernel()
def _move(agent: Masks, neighbour: Masks, prey: Masks, function: int, s: float, stream: Stream) -> None:
    h = math.exp(2 * (1 - s)) * (2 * uniform(stream) - 1)
    waits = uniform(stream) > uniform(stream)
    attacks = h >= uniform(stream)
    at_zero, at_one = transfer(function, 0.0), transfer(function, 1.0)
    for j in range(len(agent)):
        if waits:  # Eq. 2
            chance = at_one if agent[j] else at_zero
        elif attacks and neighbour[j] == agent[j]:  # Eq. 3, whose second term is then zero
            chance = at_one if prey[j] else at_zero
        else:
            g = normal(stream)
            if attacks:  # Eq. 3
                turn = abs(g) ** math.exp(g / 2) * math.sin(2 * math.pi * g)
                z = prey[j] + (turn if neighbour[j] else -turn)
            else:  # Eq. 1
                z = agent[j] + (0.001 * s / g if g else 0.0)
            chance = transfer(function, min(max(z, -50.0), 50.0))
        agent[j] ^= uniform(stream) < chance  # Eq. 7
