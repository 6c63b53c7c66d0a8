"""Results on the terminal."""

import sys
from collections.abc import Iterable, Sequence


def printable(text: str) -> str:
    """Text with control characters spelled out, so that a channel's name cannot drive the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], indent: str = "") -> None:
    """Aligned columns; an empty header prints no heading line."""
    lines = [[printable(str(cell)) for cell in row] for row in (header, *rows) if row]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print(indent + "  ".join(map(str.ljust, line, widths)).rstrip())


def print_json(result: object) -> None:
    import msgspec

    sys.stdout.write(msgspec.json.format(msgspec.json.encode(result)).decode() + "\n")
