"""Run the whole loop on an embedded broker and a simulated pump: record, select, push, predict.

It uses none of your settings or data, and leaves only the model and its report.
"""

import argparse
import sys
from functools import partial
from pathlib import Path

from edgefs.cli.output import print_json
from edgefs.settings import Settings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", metavar="DIR", type=Path, help="where to leave them (default: a temporary folder)")


def run(args: argparse.Namespace, settings: Settings) -> None:
    from edgefs.demo.site import temporary_site
    from edgefs.demo.tour import tour
    from edgefs.training.folder import check_writable

    if args.out:
        check_writable(args.out)
        args.out.mkdir(parents=True, exist_ok=True)
    with temporary_site() as site:
        outcome = tour(site, args.out, partial(print, file=sys.stderr if args.json else sys.stdout, flush=True))
    if args.json:
        print_json(outcome)
