"""Labels by hand: intervals that never overlap within one label name."""

from typing import NamedTuple

from edgefs.errors import InputError
from edgefs.readings import MISSING, Series, Value
from edgefs.store.chunks import FOREVER_US
from edgefs.store.database import Database
from edgefs.units import format_time

DEFAULT_NAME = "label"


class Interval(NamedTuple):
    """`word` holds from `start_us` until just before `end_us`, which is None while it is still running."""

    word: str
    start_us: int
    end_us: int | None

    @property
    def limit_us(self) -> int:
        return FOREVER_US if self.end_us is None else self.end_us


def names(db: Database) -> list[str]:
    return [name for (name,) in db.execute("SELECT DISTINCT name FROM labels ORDER BY name")]


def touching(db: Database, name: str, start_us: int, limit_us: int) -> list[Interval]:
    """The intervals that share some time with [start_us, limit_us), in order."""
    rows = db.execute(
        """SELECT word, start_us, end_us FROM labels WHERE name = ?1 AND start_us < ?3 AND coalesce(end_us > ?2, 1) AND
        start_us >= coalesce((SELECT max(start_us) FROM labels WHERE name = ?1 AND start_us <= ?2), ?2)
        ORDER BY start_us""",
        name,
        start_us,
        limit_us,
    )
    return list(map(Interval._make, rows))


def clear(db: Database, name: str, start_us: int, end_us: int | None) -> list[Interval]:
    """Leave a span unlabelled. Gives the pieces that were taken out."""
    if end_us is not None and end_us <= start_us:
        raise InputError(f"An interval must end after it starts: {format_time(start_us)} to {format_time(end_us)}.")
    removed = []
    for old in touching(db, name, start_us, FOREVER_US if end_us is None else end_us):
        db.execute("DELETE FROM labels WHERE name = ? AND start_us = ?", name, old.start_us)
        if old.start_us < start_us:
            _insert(db, name, old._replace(end_us=start_us))
            old = old._replace(start_us=start_us)
        if end_us is not None and end_us < old.limit_us:
            _insert(db, name, old._replace(start_us=end_us))
            old = old._replace(end_us=end_us)
        removed.append(old)
    return removed


def add(db: Database, name: str, interval: Interval) -> list[Interval]:
    """Label a span. Gives the pieces of other words that it replaces."""
    if not interval.word.strip() or not name.strip():
        raise InputError("A label cannot be blank; give a word such as idle.")
    replaced = clear(db, name, interval.start_us, interval.end_us)
    _insert(db, name, interval)
    return [old for old in replaced if old.word != interval.word]


def as_series(intervals: list[Interval]) -> Series:
    changes: dict[int, Value] = {}
    for word, start_us, end_us in intervals:
        changes[start_us] = word
        if end_us is not None:
            changes[end_us] = MISSING
    return Series.of(list(changes), list(changes.values()))


def _insert(db: Database, name: str, interval: Interval) -> None:
    db.execute("INSERT INTO labels (name, word, start_us, end_us) VALUES (?, ?, ?, ?)", name, *interval)
