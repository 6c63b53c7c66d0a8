"""The options of every command that reads files."""

import argparse
from typing import TYPE_CHECKING

from edgefs.files.options import DATE_ORDERS, TIME_UNITS, FileOptions
from edgefs.units import parse_size

if TYPE_CHECKING:
    from edgefs.settings import Settings

_DECIMAL_MARKS = {"point": ".", "comma": ","}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("file options", "Needed only where a file does not speak for itself.").add_argument
    add("--time", metavar="COLUMN", help="the column of times; DATE+TIME for two")
    add("--time-unit", choices=TIME_UNITS, help="the unit of times that are numbers")
    add("--date-order", choices=DATE_ORDERS, help="how to read a date such as 01/02/2025")
    add("--decimal", choices=_DECIMAL_MARKS, help="how to read a number such as 1,234")
    add("--missing", metavar="TEXT", action="append", default=[], help="a cell that means no value, such as -999")
    add("--words", metavar="COLUMN", action="append", default=[], help="a column of categories, kept as spelled")
    add("--header-line", metavar="N", type=int, help="the line of the column names; 0 if there is none")
    add("--encoding", default="utf-8", help="such as cp1252 or utf-16 (default: utf-8)")
    add("--max-file-size", metavar="SIZE", default="1GB", help="limit for one decompressed file (default: 1GB)")


def read(args: argparse.Namespace, settings: "Settings") -> FileOptions:
    """`timeless` follows `--frame none` in commands that have it."""
    return FileOptions(
        time=args.time,
        time_unit=args.time_unit,
        date_order=args.date_order,
        zone=settings.zone,
        timeless=getattr(args, "frame", None) == "none",
        encoding=args.encoding,
        header_line=args.header_line,
        decimal=_DECIMAL_MARKS.get(args.decimal),
        missing=tuple(args.missing),
        words=tuple(args.words),
        max_file_size=parse_size(args.max_file_size),
    )
