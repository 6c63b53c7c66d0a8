"""From readings to the features of frames, in NumPy alone. docs/features.md has the exact rules."""

from edgefs.features.cadence import period_us
from edgefs.features.extraction import compute, usable
from edgefs.features.framing import frame_ends
from edgefs.features.planning import plan, plan_table
from edgefs.features.recipe import Feature, Input, Recipe

__all__ = ["Feature", "Input", "Recipe", "compute", "frame_ends", "period_us", "plan", "plan_table", "usable"]
