"""Dates and times of day written as text."""

import re
from datetime import tzinfo

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edgefs.errors import InputError
from edgefs.files.cells import PADDING
from edgefs.files.options import FileOptions
from edgefs.files.rows import runs_backwards
from edgefs.files.sheet import Sheet
from edgefs.units import DAY, HOUR, MINUTE, SECOND

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_MOMENT = re.compile(
    rf"""(?P<weekday>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\ )?
    (?: (?P<ymd>\d{{4}}[-/.](?:\d\d?|{_MONTH})[-/.]\d\d?) | (?P<compact>(?:19|20)\d\d[01]\d[0-3]\d)
      | (?P<dmy>\d\d?[-/.\ ]+{_MONTH}[-/,\ ]+\d\d(?:\d\d)?) | (?P<mdy>{_MONTH}\ \d\d?,?\ \d{{4}})
      | (?P<open>\d\d?(?P<mark>[-/.])\d\d?(?P=mark)(?P<year>\d\d(?:\d\d)?)) )
    (?: (?P<gap>[T_,\ -]+|(?<=\d{{8}})) (?P<clock>\d\d?[-:.]\d\d(?:[-:.]\d\d)?|\d{{4}}(?:\d\d)?) (?P<fraction>\.\d+)?
        (?P<half>\ ?[ap]m)? (?P<utc>\ ?(?:UTC|GMT))? (?P<offset>\ ?(?:Z|[-+]\d\d(?::?\d\d)?))? )?""",
    re.VERBOSE | re.IGNORECASE,
)
TIME_OF_DAY = r"^(?:(\d+) days?,? )?(\d+):(\d\d)(?::(\d\d))?([.,]\d+)? ?([AaPp][Mm])?$"
_FRACTIONS = {0: "", 4: ".%3f", 7: ".%6f", 10: ".%9f"}
_MAX_SPELLINGS = 64
_ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


class AmbiguousDates(InputError):
    """A clock that can be read in several ways, such as day or month first."""


def is_date(text: str) -> bool:
    return bool(_MOMENT.fullmatch(re.sub(r"(:\d\d),", r"\1.", text.strip(PADDING))))


def _format(text: str, order: str) -> str | None:
    """The strptime format of times that are spelled like this one."""
    if not (found := _MOMENT.fullmatch(text)):
        return None
    part = found.groupdict("")
    date = "%Y%m%d"
    if not part["compact"]:
        kind = next(kind for kind in ("ymd", "dmy", "mdy", "open") if part[kind])
        fields = iter(order if kind == "open" else kind)
        date = re.sub(r"\w+", lambda token: _directive(next(fields), token[0]), part[kind])
    steps = iter(["%I" if part["half"] else "%H", "%M", "%S"])
    clock = re.sub(r"\d\d?", lambda _: next(steps), part["clock"])
    return "".join(
        [
            re.sub(r"\w+", "%A", part["weekday"]),
            date + part["gap"] + clock + _FRACTIONS.get(len(part["fraction"]), "%.f"),
            re.sub(r"\w+", "%p", part["half"]) + part["utc"],
            part["offset"] if part["offset"].endswith("Z") else re.sub(r"\S+", "%#z", part["offset"]),
        ]
    )


def _directive(field: str, token: str) -> str:
    if field == "y":
        return "%Y" if len(token) == 4 else "%y"
    return "%B" if token.isalpha() else f"%{field}"


def _parse(text: pl.Series, order: str) -> tuple[NDArray[np.int64], NDArray[np.bool_]] | int:
    """The times and whether each is without a zone, or else the first row that is no time."""
    times, local = np.zeros(len(text), np.int64), np.zeros(len(text), bool)
    lengths = text.str.len_bytes().to_numpy()
    left = np.ones(len(text), bool)
    for _ in range(_MAX_SPELLINGS):
        row = int(np.argmax(left))
        if not (spelling := _format(text[row] or "", order)):
            break
        alike = left & (lengths == lengths[row])  # polars is several times faster where the format fits exactly.
        parsed = text.filter(alike).str.to_datetime(spelling, time_unit="us", strict=False, cache=False).to_physical()
        if parsed[0] is None:
            break
        times[alike] = parsed.fill_null(0).to_numpy()
        local[alike] = not spelling.upper().endswith(("Z", "UTC", "GMT"))
        left[alike] = parsed.is_null().to_numpy()
        if not left.any():
            return times, local
    return int(np.argmax(left))


def _orders(text: pl.Series, given: str | None) -> list[str]:
    found = _MOMENT.fullmatch(text[0] or "")
    if given or not found or not found["open"]:
        return [given or "dmy"]
    if found["mark"] == ".":
        return ["dmy"]
    return ["dmy", "mdy", "ymd"] if found["mark"] == "-" and len(found["year"]) == 2 else ["dmy", "mdy"]


def read_dates(sheet: Sheet, text: pl.Series, options: FileOptions) -> tuple[NDArray[np.int64], str | None]:
    """Each row's time, and the order of day and month if the file settled it."""
    if not _MOMENT.fullmatch(text[0] or "") or isinstance(first := _attempts(text, options), int):
        text = text.str.strip_chars(PADDING).str.replace(r"(:\d\d),", "${1}.").str.replace_all(r"\s+", " ")
        first = _attempts(text, options)
    if isinstance(first, int):
        raise not_a_time(sheet, text, first)
    order = _likely_order({order: times for order, (times, _) in first.items()})
    if order is None:
        choices = " or ".join(f"--date-order {order} ({_ORDER_NAMES[order]})" for order in first)
        raise AmbiguousDates(f"{sheet.name}: dates such as {text[0]!r} can be read in several ways. Give {choices}.")
    times, local = first[order]
    if options.zone is not None and local.any():
        times[local] = from_zone(sheet, times[local], options.zone)
    return times, order if len(first) == 1 and len(_orders(text, None)) > 1 else None


def _attempts(text: pl.Series, options: FileOptions) -> dict[str, tuple[NDArray[np.int64], NDArray[np.bool_]]] | int:
    """The reading under each order that fits all rows; if none does, the row where the best one failed."""
    tried = {order: _parse(text, order) for order in _orders(text, options.date_order)}
    fitting = {order: result for order, result in tried.items() if not isinstance(result, int)}
    return fitting or max(result for result in tried.values() if isinstance(result, int))


def not_a_time(sheet: Sheet, column: pl.Series, row: int) -> InputError:
    cell = "a blank" if column[row] is None else repr(str(column[row])[:60])
    return sheet.error(
        row,
        f"{cell} in the column {column.name!r} is not a time like the others. Write it as in 2025-03-04 10:00:00, "
        "remove the row, or name another column with --time.",
    )


def _likely_order(readings: dict[str, NDArray[np.int64]]) -> str | None:
    """A recording that runs through midnight goes on with the next day, not with the next month."""
    first, *others = readings
    if all(np.array_equal(readings[first], readings[other]) for other in others):
        return first
    longest_gap = {order: np.diff(np.sort(times)).max(initial=0) for order, times in readings.items()}
    unbroken = [order for order, gap in longest_gap.items() if gap < DAY]
    return unbroken[0] if len(unbroken) == 1 else None


def from_zone(sheet: Sheet, local: NDArray[np.int64], zone: tzinfo) -> NDArray[np.int64]:
    """Times read off a wall clock. The order of the rows tells apart the two passes through an autumn hour."""
    if runs_backwards(local):
        return from_zone(sheet, local[::-1], zone)[::-1]
    wall = pl.Series(local).cast(pl.Datetime("us"))
    early = wall.dt.replace_time_zone(str(zone), ambiguous="earliest", non_existent="null").to_physical()
    if early.has_nulls():
        raise InputError(
            f"{sheet.name}: {wall.filter(early.is_null())[0]} never happened in {zone}, where the clocks went forward. "
            "If the logger ignores summer time, give a fixed zone such as --timezone Etc/GMT-1 (one hour east)."
        )
    times = early.to_numpy(writable=True)
    late = wall.dt.replace_time_zone(str(zone), ambiguous="latest").to_physical().to_numpy()
    twice = np.flatnonzero(late != times)
    for rows in np.split(twice, np.flatnonzero((np.diff(twice) > 1) | (np.diff(local[twice]) > DAY)) + 1):
        steps = np.diff(local[rows])
        if len(steps) and (steps.min() < 0 or steps.max() == 0):
            second = rows[np.argmin(steps) + 1 if steps.min() < 0 else len(rows) // 2 :]
            times[second] = late[second]
    return times


def read_times_of_day(sheet: Sheet, text: pl.Series) -> NDArray[np.int64]:
    """Time since the first midnight, from 23:59:58, 1:05 PM or a stopwatch's 12:03.5."""
    parts = text.str.strip_chars(PADDING).str.extract_groups(TIME_OF_DAY).struct.unnest()
    if parts["2"].has_nulls():
        raise not_a_time(sheet, text, parts["2"].is_null().arg_true()[0])
    days, hours, minutes, seconds = (parts[group].cast(pl.Int32, strict=False).fill_null(0) for group in "1234")
    if parts["6"].count():
        hours = hours % 12 + 12 * (parts["6"].str.to_lowercase() == "pm").fill_null(False).cast(pl.Int32)
    whole = sum(
        part.cast(pl.Int64).to_numpy() * unit
        for part, unit in ((days, DAY), (hours, HOUR), (minutes, MINUTE), (seconds, SECOND))
    )
    stopwatch = parts["5"].count() and not parts["4"].count()
    fraction = parts["5"].str.replace(",", ".").cast(pl.Float64).fill_null(0).to_numpy()
    times = (whole // 60 if stopwatch else whole) + np.rint(fraction * SECOND).astype(np.int64)
    turn = HOUR if stopwatch else DAY
    steps = np.diff(times, prepend=times[0])
    turns = np.cumsum(np.where(np.abs(steps) > 0.75 * turn, -np.sign(steps), 0)) * (times.max() < turn)
    return times + (turns - turns.min()) * turn
