"""Find the few sensors and features that matter, and run the reduced classifier on devices."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

# onnxruntime reads this once, at import, and otherwise reports usage to its maker.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

if TYPE_CHECKING:
    from edgefs.predictor import Predictor
    from edgefs.selector import SwarmSelector

__all__ = ["Predictor", "SwarmSelector"]

_HOMES = {"Predictor": "edgefs.predictor", "SwarmSelector": "edgefs.selector"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that a device never loads numba or scikit-learn."""
    if name not in _HOMES:
        raise AttributeError(f"module 'edgefs' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
