"""What the cells of a column say: numbers in any usual spelling, words, or nothing."""

import logging
import re
from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from edgefs.files.cells import MINUS_SIGN, NUMBER, PADDING, read_text, read_value
from edgefs.files.options import FileOptions
from edgefs.files.sheet import Sheet
from edgefs.readings import MISSING, Series, Value, format_value, parse_value

log = logging.getLogger(__name__)

_FAILED = re.compile(
    r"[-\N{EN DASH}\N{EM DASH}.*#]+|#[\w/]+[!?]|err(or)?|bad|invalid|missing|no ?data|n\.[ad]\.|ovf", re.IGNORECASE
)
_WITH_UNIT = r"^(.*\d)(?: ?([%°]\S*)| ([^\d\s]\S{0,7}))$"
_MANGLED_NUMBER = re.compile(r"[(<>~$€£]? ?[-+]?(\d+[.,]\d+ ?[^\d\s.,]{0,8}|\d+( [^\d\s]{1,4}|[-)%])?)")


def distinct(text: pl.Series) -> tuple[list[str], NDArray[np.int32]]:
    """The different cells in order of appearance, and each row's index among them; -1 for none."""
    cells = text.drop_nulls().unique(maintain_order=True)
    return cells.to_list(), text.cast(pl.Enum(cells)).to_physical().cast(pl.Int32).fill_null(-1).to_numpy()


def _interpret(text: pl.Series, times: NDArray[np.int64], meaning: Callable[[str], Value]) -> Series:
    cells, rows = distinct(text)
    each = Series.of(np.zeros(len(cells) + 1, np.int64), [*map(meaning, cells), MISSING])
    return Series(times, each.values[rows], None if each.codes is None else each.codes[rows], each.words)


def read_words(sheet: Sheet, column: pl.Series, times: NDArray[np.int64], options: FileOptions) -> Series:
    """Every cell as a word in its own spelling, except that 1.0 is 1."""

    def spelling(cell: str) -> Value:
        text = read_text(cell)
        if text is None or text in options.missing:
            return MISSING
        if sheet.decimal == "," and re.fullmatch(r"[-+]?\d+,\d+", text):
            text = text.replace(",", ".")
        number = parse_value(text) if "." in text else text
        return format_value(number) if isinstance(number, float) and number.is_integer() else text

    return _interpret(column.cast(pl.String), times, spelling)


def read_numbers(sheet: Sheet, column: pl.Series, options: FileOptions, units: bool = True) -> NDArray[np.float64]:
    """NaN wherever the cell is no number. With `units`, a unit that follows every number is dropped."""
    numbers = (column if column.dtype == pl.Float64 else _spelled_numbers(sheet, column, units)).to_numpy()
    absent = np.isinf(numbers)
    for marker in map(parse_value, options.missing):
        if isinstance(marker, float):
            absent |= numbers == marker
    return np.where(absent, np.nan, numbers) if np.count_nonzero(absent) else numbers


def _spelled_numbers(sheet: Sheet, column: pl.Series, units: bool) -> pl.Series:
    text = column.cast(pl.String)
    comma = sheet.decimal == ","
    if not comma or not text.str.contains(".", literal=True).any():
        numbers = (text.str.replace(",", ".", literal=True) if comma else text).cast(pl.Float64, strict=False)
        if numbers.null_count() == text.null_count():
            return numbers
        if not text.filter(numbers.is_null()).unique().str.contains(r"\d").any():
            return numbers
    text = text.str.normalize("NFKC").str.strip_chars(PADDING).str.replace(MINUS_SIGN, "-", literal=True)
    text = _without_unit(text) if units else text
    fits = {mark: text.str.contains(pattern).fill_null(False) for mark, pattern in NUMBER.items()}
    mark = _decimal_mark(sheet, column, fits["."], fits[","])
    plain = text.set(~fits[mark], None).str.replace_all("[, ']" if mark == "." else "[. ']", "")
    return plain.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def _without_unit(text: pl.Series) -> pl.Series:
    parts = text.str.extract_groups(_WITH_UNIT).struct.unnest()
    return parts["1"].fill_null(text) if parts["2"].fill_null(parts["3"]).drop_nulls().n_unique() == 1 else text


def _decimal_mark(sheet: Sheet, column: pl.Series, point: pl.Series, comma: pl.Series) -> str:
    only_point, only_comma = (point & ~comma).sum(), (comma & ~point).sum()
    if only_point or only_comma:
        return "." if only_point >= only_comma else ","
    doubtful = (comma & column.cast(pl.String).str.contains(",", literal=True)).arg_true()
    if sheet.decimal is None and len(doubtful):
        raise sheet.error(
            doubtful[0],
            f"the comma in {column[doubtful[0]]!r} may mark decimals or thousands. Give --decimal comma or point.",
        )
    return sheet.decimal or "."


def read_values(sheet: Sheet, column: pl.Series, times: NDArray[np.int64], options: FileOptions) -> Series:
    """Each cell for itself, as a message's value would be read: numbers and words may alternate."""
    return _with_words(column, read_numbers(sheet, column, options, units=False), times, options)


def _with_words(
    column: pl.Series, numbers: NDArray[np.float64], times: NDArray[np.int64], options: FileOptions
) -> Series:
    absent = np.isnan(numbers)
    if column.dtype == pl.Float64 or np.count_nonzero(absent) == column.null_count():
        return Series(times, numbers)
    others = _interpret(
        column.cast(pl.String).set(pl.Series(~absent), None),
        times,
        lambda cell: MISSING if cell.strip(PADDING) in options.missing else read_value(cell),
    )
    return Series(times, np.where(absent, others.values, numbers), others.codes, others.words)


def read_column(sheet: Sheet, column: pl.Series, times: NDArray[np.int64], options: FileOptions) -> Series:
    """A column of numbers or of words. Stray text among numbers is refused, unless it says that the reading failed."""
    numbers = read_numbers(sheet, column, options)
    if column.dtype == pl.Float64:
        return Series(times, numbers)
    series = _with_words(column, numbers, times, options)
    if series.codes is None:
        return series
    counts = np.bincount(series.codes + 1, minlength=len(series.words) + 1)[1:]
    failed = np.array([bool(_FAILED.fullmatch(word)) for word in series.words])
    mangled = np.array([bool(_MANGLED_NUMBER.fullmatch(word)) for word in series.words])
    numbers = numbers[~np.isnan(numbers)]
    numeric = len(numbers) + counts[mangled].sum() >= max(counts[~mangled & ~failed].sum(), 1)
    if not numeric and len(np.unique(numbers)) <= 20:
        return series
    if not failed.all():
        row = int(np.argmax(np.append(~failed, False)[series.codes]))
        word = series.words[series.codes[row]][:60]
        raise sheet.error(
            row,
            f"{word!r} is not a number, in the numeric column {column.name!r}. Correct it, give --missing {word!r} "
            f"if it means no value, or give --words {column.name!r} if the column holds categories.",
        )
    log.warning("%s: %r in the column %r is read as missing.", sheet.name, series.words[0], column.name)
    return Series(times, series.values)
