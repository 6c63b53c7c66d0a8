"""Readings as they were committed: one row a commit, whatever the number of channels."""

from array import array
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from typing import Any

import msgspec
import numpy as np

from edgefs.readings import Series, Value
from edgefs.store.chunks import Stream, Timing
from edgefs.store.database import Database

DROPPED = 0
"""The channel of a column that was refused."""


class Block(msgspec.Struct, array_like=True, gc=False):
    """Rows of the same channels; `values` runs row by row. As bytes they are little-endian int64 and float64."""

    channels: list[int]
    timing: Timing
    times_us: list[int] | bytes
    values: list[Value] | bytes

    def shift(self, by_us: int) -> None:
        times = np.frombuffer(self.times_us, "<i8") if isinstance(self.times_us, bytes) else np.array(self.times_us)
        moved = (times + by_us).astype("<i8")
        self.times_us = moved.tobytes() if isinstance(self.times_us, bytes) else moved.tolist()


_read_blocks = msgspec.msgpack.Decoder(list[Block]).decode


def append(db: Database, blocks: list[Block], totals: tuple[int, int, int]) -> int:
    """`totals` are the messages, the readings and the last arrival's time. Gives the bytes written."""
    data = msgspec.msgpack.encode(blocks)
    db.execute("INSERT INTO journal VALUES (NULL, ?, ?, ?, ?)", *totals, data)
    return len(data)


def read(db: Database, channels: Container[int] | None = None) -> dict[Stream, Series]:
    """The journal's readings in time order, repeats included."""
    tables: dict[tuple[Any, ...], list[Any]] = {}
    for (data,) in db.execute("SELECT blocks FROM journal ORDER BY id"):
        for block in _read_blocks(data):
            packed = isinstance(block.values, bytes)
            timing = Timing.KNOWN if block.timing is Timing.ARRIVAL else block.timing
            key = (timing, packed, *block.channels)
            table = tables.get(key) or tables.setdefault(key, [bytearray(), bytearray()] if packed else [[], []])
            table[0] += block.times_us
            table[1] += block.values
    parts = defaultdict(list)
    while tables:
        timing, _, *columns = key = next(iter(tables))
        for channel, series in zip(columns, _columns(*tables.pop(key), len(columns)), strict=True):
            if channel != DROPPED and (channels is None or channel in channels):
                parts[Stream(channel, timing)].append(series)
    return {stream: Series.join(series) for stream, series in parts.items()}


def totals(db: Database, last_id: int | None = None) -> tuple[int, int, int | None]:
    """Messages and readings since the store was made, and the last arrival's time, up to a row of the journal."""
    messages, readings, heard_us, _ = db.execute(
        "SELECT sum(messages), sum(readings), heard_us, max(id) FROM journal WHERE id <= coalesce(?, id)", last_id
    ).fetchone()
    return (
        (db.fact("messages") or 0) + (messages or 0),
        (db.fact("readings") or 0) + (readings or 0),
        heard_us or db.fact("heard_us"),
    )


def discard(db: Database, last_id: int) -> None:
    """Delete the rows whose readings are in chunks by now."""
    for key, total in zip(("messages", "readings", "heard_us"), totals(db, last_id), strict=True):
        db.set_fact(key, total)
    db.execute("DELETE FROM journal WHERE id <= ?", last_id)


def shift_arrivals(db: Database, by_us: int) -> None:
    """Move every time that our own clock gave."""
    for row, data in db.execute("SELECT id, blocks FROM journal").fetchall():
        blocks = _read_blocks(data)
        for block in blocks:
            if block.timing is not Timing.KNOWN:
                block.shift(by_us)
        data = msgspec.msgpack.encode(blocks)
        db.execute("UPDATE journal SET blocks = ?, heard_us = heard_us + ? WHERE id = ?", data, by_us, row)


def _columns(times_us: Any, values: Any, width: int) -> Iterator[Series]:
    times = np.frombuffer(times_us, "<i8") if isinstance(times_us, bytearray) else np.array(times_us, np.int64)
    order = slice(None) if np.all(times[1:] >= times[:-1]) else np.argsort(times, kind="stable")
    ordered = times[order]
    for column in range(width):
        if isinstance(values, bytearray):
            yield Series(ordered, np.ascontiguousarray(np.frombuffer(values, "<f8")[column::width][order]))
        elif (numbers := _numbers(values[column::width])) is not None:
            yield Series(ordered, np.frombuffer(numbers)[order])
        else:
            yield Series.of(times, values[column::width])


def _numbers(values: Sequence[Any]) -> "array[float] | None":
    try:
        return array("d", values)
    except TypeError:  # A word. NumPy would read '007' as seven.
        return None
