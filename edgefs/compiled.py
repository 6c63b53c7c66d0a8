"""The one way in which edgefs compiles a function."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(**options: Any) -> Callable[[Function], Function]:
    """`numba.njit`, cached on disk and free of the GIL."""
    return numba.njit(cache=True, nogil=True, **{"error_model": "numpy", **options})
