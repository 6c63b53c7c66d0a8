"""Put history from files into the store: all of it or, on any error, none. Importing it again changes nothing.

    edgefs import export.csv --prefix pump1

A column becomes a channel of the same name. Recordings that cannot share a clock get their file's name in front.
"""

import argparse
from dataclasses import replace
from itertools import repeat
from typing import TYPE_CHECKING

from edgefs.cli import file_options
from edgefs.cli.output import print_json, printable
from edgefs.errors import InputError, listing
from edgefs.units import format_time, parse_time

if TYPE_CHECKING:
    from edgefs.readings import Recording
    from edgefs.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", metavar="FILE", nargs="+", help="CSV, TSV or Parquet, a folder of them, or - for stdin")
    add("--prefix", metavar="PATH", default="", help="store a column x as PATH/x, as if it came from that topic")
    add("--start", metavar="TIME", help="when a file that counts time from its start began (default: 1970-01-01)")
    add("--group", metavar="COLUMN", help="store each device named in this column (or each `file`) as DEVICE/x")
    file_options.add_arguments(parser)


def run(args: argparse.Namespace, settings: "Settings") -> None:
    from edgefs.files import load_timed
    from edgefs.store import Store

    start_us = 0 if args.start is None else parse_time(args.start, settings.zone)
    timed = load_timed(args.files, file_options.read(args, settings), [args.group] if args.group else [])
    if args.start is not None and not timed.relative:
        raise InputError("--start is for files that count time from their start, and these have dates. Leave it out.")
    timed = timed.by_device(args.group)
    if len(set(timed.names)) < len(timed.names):
        raise InputError(
            f"A value of {args.group!r} has several recordings that count from 0. Import them without --group."
        )
    # Two imports of different files that both count from 0 must not end up in the same channels.
    apart = args.group or len(timed.names) > 1 or (timed.relative and not args.prefix and args.start is None)
    prefixes = [[args.prefix, name if apart else ""] for name in timed.names]
    recordings = list(map(_placed, timed.recordings, prefixes, repeat(start_us)))
    backlogs = map(_placed, timed.backlogs, prefixes, repeat(start_us))
    added, repeated, count = Store(settings.state_dir, settings.store).add(recordings, backlogs)
    spans = timed.spans_us()
    first, last = (format_time(start_us + end(time_us for span in spans for time_us in span)) for end in (min, max))
    if args.json:
        print_json({"readings": added, "repeated": repeated, "channels": count, "first": first, "last": last})
        return
    already = f"; {repeated:,} were there already" if repeated else ""
    print(f"Imported {added:,} readings from {first} to {last}{already}.")
    print(printable(f"Channels ({count:,}): {listing(name for channels in recordings for name in channels)}"))


def _placed(channels: "Recording", steps: list[str], start_us: int) -> "Recording":
    prefix = "".join(step.rstrip("/") + "/" for step in steps if step)
    return {
        prefix + name: replace(series, times_us=series.times_us + start_us) if start_us else series
        for name, series in channels.items()
    }
