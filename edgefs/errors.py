"""Failures that reach the user as one message: the thing, the cause and a way forward."""

from collections.abc import Iterable
from difflib import get_close_matches


class EdgefsError(Exception):
    """Something outside failed: a broker, a disk, a device, a compiler."""

    exit_status = 1


class InputError(EdgefsError, ValueError):
    """The options, settings or data cannot be used as they are."""

    exit_status = 2


class UnprovenError(EdgefsError):
    """The model's evidence does not support what was asked of it."""

    exit_status = 3


def listing(names: Iterable[str], limit: int = 8) -> str:
    """Names for a message: 'a, b, c and 40 more'."""
    names = list(names)
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def nearest(name: str, known: Iterable[str]) -> str:
    """The known names most like a mistyped one, or the first few if none is close."""
    known = list(known)
    wanted = name.lower()
    close = [
        other
        for other in known
        if wanted in other.lower() or get_close_matches(wanted, [other.lower(), other.lower().rpartition("/")[2]])
    ]
    return listing(close or known)
