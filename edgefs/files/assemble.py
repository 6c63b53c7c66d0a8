"""From files to recordings or a table."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edgefs.errors import InputError, listing
from edgefs.files import merge, repeats, source, values
from edgefs.files.cells import read_text
from edgefs.files.clock import Clock, find_clock, holds_dates, named_like_clock
from edgefs.files.dates import AmbiguousDates
from edgefs.files.loaded import Table, Timed, short_names
from edgefs.files.options import FileOptions
from edgefs.files.rows import Rows, split_indices
from edgefs.files.sheet import UNNAMED, Sheet, read_sheet
from edgefs.files.write import ARRIVAL_ONLY, HEADER
from edgefs.names import matching
from edgefs.readings import Series

log = logging.getLogger(__name__)

_CHANNEL = ("channel", "entity_id", "_field", "field", "tag", "tagname", "topic", "metric", "variable", "parameter")
_CHANNEL += ("signal", "measurement", "key", "sensor", "sensor_id", "name")
_VALUE = ("value", "_value", "val", "reading")
_ABOUT_THE_ROW = ("unit", "units", "unit_of_measurement", "quality", "id", "result", "table", "_start", "_stop")


@dataclass(frozen=True)
class _File:
    name: str
    parts: list[Rows]
    timed: bool
    relative: bool


def load(paths: Sequence[str | Path], options: FileOptions, text_columns: Sequence[str]) -> Timed | Table:
    files = _Reader(options, text_columns, needs_time=False).read(paths)
    if any(file.timed for file in files):
        return _timed(files)
    return merge.stack([file.parts[0] for file in files])


def load_timed(paths: Sequence[str | Path], options: FileOptions, text_columns: Sequence[str]) -> Timed:
    return _timed(_Reader(options, text_columns, needs_time=True).read(paths))


def _timed(files: list[_File]) -> Timed:
    for file in files:
        if not file.timed:
            columns = listing(map(repr, file.parts[0].columns))
            raise InputError(f"{file.name} has no column of times among {columns}. Name it with --time.")
        if file.relative != files[0].relative:
            counted, dated = (file, files[0]) if file.relative else (files[0], file)
            raise InputError(f"{counted.name} counts time from its start but {dated.name} has dates. Use one kind.")
    names = short_names([file.name for file in files])
    if files[0].relative:
        runs: dict[str, list[Rows]] = {}
        for file in files:
            pieces = [file.parts] if file.parts[0].long else [[run] for run in repeats.restarts(file.parts[0])]
            for number, parts in enumerate(pieces, 1):
                runs[names[file.name] + f"-{number}" * (len(pieces) > 1)] = [
                    repeats.spread(part.in_order()) for part in parts
                ]
        return Timed(list(runs.values()), list(runs), relative=True)
    each = [[repeats.spread(part.in_order()) for part in file.parts] for file in files]
    parts = [part for parts in each for part in parts]
    if len(files) > 1 and merge.are_rivals(parts):
        log.info("The files give different values for the same time, so each is a recording of its own.")
        return Timed(each, list(names.values()), relative=False)
    return Timed([[*parts, *merge.endings(parts)]], [listing(names.values(), 3)], relative=False)


class _Reader:
    """Reads one file after another, so that the text of only one is in memory."""

    def __init__(self, options: FileOptions, text_columns: Sequence[str], needs_time: bool) -> None:
        self._options = options
        self._text_columns = [*text_columns, *options.words]
        self._needs_time = needs_time
        self._names = merge.Names()
        self._date_orders: set[str] = set()
        self._remarks: set[str] = set()

    def read(self, paths: Sequence[str | Path]) -> list[_File]:
        found: list[_File | Sheet] = []
        for name in source.expand(paths):
            sheet = read_sheet(name, self._options, self._left_as_text)
            try:
                found.append(self._interpret(sheet))
            except AmbiguousDates:
                found.append(sheet)
        if len(self._date_orders) == 1:
            self._options = replace(self._options, date_order=self._date_orders.pop())
        files = [self._interpret(file) if isinstance(file, Sheet) else file for file in found]
        self._check_spelling([part for file in files for part in file.parts])
        return files

    def _texts(self, names: Collection[str]) -> set[str]:
        return {name for wanted in self._text_columns for name in matching(wanted, names)}

    def _left_as_text(self, names: list[str]) -> set[str]:
        unified = self._names.unify(names)
        texts = self._texts(unified.values())
        long = _long_columns(names) or ()
        packed_dates = [name for name in names if name.lower() in ("date", "datum")]
        kept = long if self._text_columns else long[:1]
        return {*(name for name in names if unified[name] in texts), *kept, *packed_dates}

    def _check_spelling(self, parts: list[Rows]) -> None:
        names = {name for part in parts for name in part.columns}
        exact = {name for wanted in self._options.words for name in matching(wanted, names)}
        for name in self._texts(names) - exact:
            merge.check_spelling(name, [part.columns[name] for part in parts if name in part.columns])

    def _interpret(self, sheet: Sheet) -> _File:
        unified = self._names.unify(sheet.columns)
        sheet = replace(sheet, columns={unified[name]: column for name, column in sheet.columns.items()})
        texts = self._texts(sheet.columns)
        clock = None if self._options.timeless else self._clock(sheet, texts)
        if clock is None:
            dated = {name for name in named_like_clock(sheet.columns) if holds_dates(sheet.columns[name])}
            left_out, times = (dated | {*matching(self._options.time or "", sheet.columns)}) - texts, None
        else:
            left_out, times = set(clock.columns), clock.times_us
        columns = {name: column for name, column in sheet.columns.items() if name not in (UNNAMED, *left_out)}
        if not columns:
            raise InputError(f"{sheet.name} has no column besides the time. Check its separator and its header.")
        long = _long_columns(columns)
        if times is not None and long and long[0] not in texts:
            parts = self._long(sheet, columns, times, *long)
        else:
            times = np.arange(len(sheet)) if times is None else times
            parts = [Rows(sheet.name, times, self._columns(sheet, columns, times))]
        return _File(sheet.name, parts, clock is not None, clock is not None and clock.relative)

    def _clock(self, sheet: Sheet, texts: set[str]) -> Clock | None:
        needed = self._needs_time or bool(self._options.time_unit or _long_columns(sheet.columns))
        clock = find_clock(sheet, self._options, needed, texts)
        remark = clock.remark if clock else None
        if clock is None and (named := named_like_clock(sheet.columns.keys() - texts)) and not needed:
            remark = (
                f"The column {named[0]!r} does not run like a clock, so rows are read as examples. "
                f"If it is one, give --time {named[0]!r}."
            )
        if remark and remark not in self._remarks:
            self._remarks.add(remark)
            log.info("%s", remark)
        if clock and clock.date_order:
            self._date_orders.add(clock.date_order)
        return clock

    def _columns(self, sheet: Sheet, columns: dict[str, pl.Series], times: NDArray[np.int64]) -> dict[str, Series]:
        texts = self._texts(columns)
        return {
            name: (values.read_words if name in texts else values.read_column)(sheet, column, times, self._options)
            for name, column in columns.items()
        }

    def _long(
        self, sheet: Sheet, columns: dict[str, pl.Series], times: NDArray[np.int64], channel: str, value: str
    ) -> list[Rows]:
        """A part for each channel. Further columns, such as a label or a device, stay beside its values."""
        cells, keys = values.distinct(columns[channel].cast(pl.String))
        numbers: dict[str | None, int] = {}
        keys = np.array([numbers.setdefault(read_text(cell), len(numbers)) for cell in [*cells, ""]], np.int32)[keys]
        if (unnamed := keys == numbers[None]).any():
            raise sheet.error(int(np.argmax(unnamed)), f"the column {channel!r} is blank. Name the row's channel.")
        names = list(numbers)
        texts = self._texts([name for name in names if name is not None])
        others = {n: c for n, c in columns.items() if n not in (channel, value) and n.lower() not in _ABOUT_THE_ROW}
        beside = Rows(sheet.name, times, self._columns(sheet, others, times), long=True)
        read = values.read_values(sheet, columns[value], times, self._options)
        parts = []
        for key, rows in split_indices(2 * keys + _arrival_only(sheet)).items():
            part, name = beside[rows], str(names[key // 2])
            if name in texts:
                series = values.read_words(sheet, columns[value].gather(rows), part.times_us, self._options)
            else:
                series = _own_words(sheet.name, name, read[rows])
            parts.append(replace(part, columns={**part.columns, name: series}, backlog=key % 2 == 1))
        return parts


def _long_columns(names: Collection[str]) -> tuple[str, str] | None:
    """The columns of channel names and of values, if the file has a row for each reading."""
    lower = {name.lower().replace(" ", "_"): name for name in names} if len(names) <= 12 else {}
    channel = next((lower[name] for name in _CHANNEL if name in lower), None)
    value = next((lower[name] for name in _VALUE + ("state",) * ("entity_id" in lower) if name in lower), None)
    return (channel, value) if channel and value else None


def _arrival_only(sheet: Sheet) -> NDArray[np.bool_]:
    if tuple(sheet.columns) != HEADER or sheet.columns["time"].dtype != pl.String:
        return np.zeros(len(sheet), bool)
    return sheet.columns["time"].str.ends_with(ARRIVAL_ONLY).to_numpy()


def _own_words(file: str, name: str, series: Series) -> Series:
    """With only those of the whole file's words that this channel uses."""
    if series.codes is None or series.codes.max() < 0:
        return Series(series.times_us, series.values)
    used, codes = np.unique(np.append(series.codes, -1), return_inverse=True)
    words = tuple(series.words[code] for code in used[1:])
    if np.count_nonzero(~np.isnan(series.values)) > 2 * np.count_nonzero(series.codes >= 0):
        log.warning("%s: the channel %r has words such as %r among its numbers.", file, name, words[0][:60])
    return Series(series.times_us, series.values, (codes[:-1] - 1).astype(np.int32), words)
