"""Files with a row for each reading: channel, time, value."""

import logging
from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edgefs.errors import InputError
from edgefs.files import values
from edgefs.files.cells import read_text
from edgefs.files.options import FileOptions
from edgefs.files.rows import Rows, split_indices
from edgefs.files.sheet import Sheet
from edgefs.files.source import MAX_COLUMNS
from edgefs.files.write import ARRIVAL_ONLY, HEADER
from edgefs.readings import Series

log = logging.getLogger(__name__)

_CHANNEL = (
    *("channel", "entity_id", "_field", "field", "tag", "tagname", "topic", "metric", "variable", "parameter"),
    *("signal", "measurement", "key", "sensor", "sensor_id", "name"),
)
_VALUE = ("value", "_value", "val", "reading")
_ABOUT_THE_ROW = ("unit", "units", "unit_of_measurement", "quality", "id", "result", "table", "_start", "_stop")


def is_beside(name: str) -> bool:
    """Whether a further column, such as a label or a device, holds something to keep."""
    return name.lower() not in _ABOUT_THE_ROW


def split_channels(
    sheet: Sheet, pair: tuple[str, str], beside: Rows, options: FileOptions, pick_texts: Callable[[list[str]], set[str]]
) -> list[Rows]:
    """A part for each channel, with the further columns beside its values."""
    channel, value = (sheet.columns[name] for name in pair)
    cells, keys = values.distinct(channel.cast(pl.String))
    if len(cells) > MAX_COLUMNS:
        raise InputError(f"{sheet.name} has {len(cells):,} channels; the limit is {MAX_COLUMNS:,}. Leave some out.")
    numbers = {"": 0}
    keys = np.array([numbers.setdefault(read_text(cell) or "", len(numbers)) for cell in [*cells, ""]], np.int32)[keys]
    if not keys.all():
        raise sheet.error(int(np.argmin(keys)), f"the column {pair[0]!r} is blank. Name the row's channel.")
    names = list(numbers)
    texts = pick_texts(names)
    read = values.read_values(sheet, value, beside.times_us, options)
    parts = []
    for key, rows in split_indices(2 * keys + _arrival_only(sheet)).items():
        part, name = beside[rows], names[key // 2]
        if name in texts:
            series = values.read_words(sheet, value.gather(rows), part.times_us, options)
        else:
            series = _own_words(sheet.name, name, read[rows])
        parts.append(replace(part, columns={**part.columns, name: series}, long=True, backlog=key % 2 == 1))
    return parts


def find_columns(names: Collection[str]) -> tuple[str, str] | None:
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
