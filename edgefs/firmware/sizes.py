"""What a model takes of a Cortex-M4, runtime included."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from edgefs.export.forms import Fitted
from edgefs.export.writing import SELF_TEST_CLASSES
from edgefs.features import Recipe
from edgefs.firmware import channels, packing

# Code at -Os with all that it draws from libc, libm and libgcc, rounded up. A test links each part and holds these true.
CORE_BYTES = 9000
PART_BYTES = {"TREES": 400, "NEIGHBOURS": 800, "GAUSSIANS": 1000, "NETWORK": 1000, "KERNELS": 1400, "BANDS": 900}
# The updater, the stream and the deepest stack.
FIXED_RAM_BYTES = 1100

_USUAL_NAME = "sixteen letters."


@dataclass(frozen=True)
class Needs:
    flash_bytes: int
    ram_bytes: int


def parts(fitted: Fitted | None, recipe: Recipe) -> list[str]:
    """The optional parts of the runtime that a model uses, as edgefs_config.h names them."""
    banded = any(feature.statistic == "band" for feature in recipe.features)
    return [type(fitted.form).__name__.upper() if fitted else "TREES", *["BANDS"] * banded]


def runtime_bytes(built: Collection[str]) -> int:
    return CORE_BYTES + sum(PART_BYTES[part] for part in built)


def needs(fitted: Fitted | None, recipe: Recipe, classes: Sequence[str] = ()) -> Needs:
    """For the smallest runtime that can run the model, and one copy of its blob.

    Without `fitted`, what the recipe alone takes. `classes` are the names of all class numbers, if they are known.
    """
    count = len(fitted.classes) if fitted else len(classes) or 2
    blob_bytes = len(channels.records(recipe))
    if fitted:
        names = [classes[number] if classes else _USUAL_NAME for number in fitted.classes]
        tests = [bytes(8 + 4 * len(recipe.features))] * (min(count, SELF_TEST_CLASSES) + 1)
        blob_bytes = len(packing.pack(fitted, recipe, names, tests, ""))
    return Needs(
        runtime_bytes(parts(fitted, recipe)) + blob_bytes, FIXED_RAM_BYTES + channels.work_bytes(recipe, count)
    )
