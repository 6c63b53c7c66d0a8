"""From a path to bytes, within the limits."""

import io
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
from isal import igzip, isal_zlib

from edgefs.errors import InputError
from edgefs.files.options import FileOptions
from edgefs.units import describe_size

STDIN = "<stdin>"
MAX_COLUMNS = 50_000
_DATA_FILES = (".csv", ".tsv", ".txt", ".data", ".dat", ".parquet")
_BLOCK = 1 << 20


def expand(paths: Sequence[str | Path]) -> list[str]:
    """Each file once, with a folder's data files in its place."""
    files: list[Path] = []
    for path in map(Path, paths):
        if str(path) != "-" and path.is_dir():
            inside = sorted(file for file in path.rglob("[!.]*") if _is_data(file))
            if not inside:
                raise InputError(f"The folder {path} holds no file that ends in {', '.join(_DATA_FILES)}.")
            files += inside
        else:
            files.append(path)
    return [STDIN if str(file) == "-" else str(file) for file in dict.fromkeys(files)]


def _is_data(file: Path) -> bool:
    return file.name.lower().removesuffix(".gz").endswith(_DATA_FILES) and file.is_file()


def read_bytes(name: str, limit: int) -> bytes:
    """The file's content, decompressed."""
    try:
        if name == STDIN:
            content = _at_most(sys.stdin.buffer, name, limit)
        else:
            _check_size(name, Path(name).stat().st_size, limit)
            with Path(name).open("rb") as file:
                content = file.read() if Path(name).is_file() else _at_most(file, name, limit)
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}.") from None
    if content.startswith(b"\x1f\x8b"):
        content = _decompress(content, name, limit)
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{name} is a workbook or a zip archive. Save or unpack it as CSV.")
    return content


def _decompress(content: bytes, name: str, limit: int) -> bytes:
    try:
        if not len(content) <= int.from_bytes(content[-4:], "little") <= limit:
            # The size in the trailer gives cause for doubt, so measure first without keeping anything.
            _check_size(name, igzip.IGzipFile(fileobj=io.BytesIO(content)).seek(limit + 1), limit)
        return _at_most(igzip.IGzipFile(fileobj=io.BytesIO(content)), name, limit)
    except (OSError, EOFError, isal_zlib.error) as error:  # type: ignore[misc]
        raise InputError(f"{name} is a damaged or incomplete gzip file ({error}). Copy or export it again.") from None


def _at_most(stream: BinaryIO | io.BufferedIOBase, name: str, limit: int) -> bytes:
    content = io.BytesIO()
    while block := stream.read(_BLOCK):
        content.write(block)
        _check_size(name, content.tell(), limit)
    return content.getvalue()


def _check_size(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(
            f"{name} holds more than {describe_size(limit)}, the limit for one file. "
            "Split it, or raise --max-file-size if this machine has the memory."
        )


def count_lines(content: bytes) -> int:
    codes = np.frombuffer(content, np.uint8)
    return sum(int(np.count_nonzero(codes[at : at + _BLOCK] == ord("\n"))) for at in range(0, len(codes), _BLOCK))


def check_shape(name: str, rows: int, columns: int, options: FileOptions) -> None:
    """Short rows and Parquet's encodings can stand for far more cells than the file has bytes."""
    if columns > MAX_COLUMNS:
        raise InputError(f"{name} has {columns:,} columns; the limit is {MAX_COLUMNS:,}. Leave some out.")
    if rows * columns > (limit := options.max_file_size // 4):
        raise InputError(
            f"{name} has {rows:,} rows of {columns:,} columns; the limit is {limit:,} cells. "
            "Split it, or raise --max-file-size if this machine has the memory."
        )


def as_utf8(content: bytes, name: str, encoding: str) -> bytes:
    if encoding == "utf-8" and content.isascii():
        return content
    try:
        return content.decode(encoding).removeprefix("\ufeff").encode()
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"{name} is not {encoding} text (line {line}). "
            "Save it as UTF-8, or name its encoding, as in --encoding cp1252 or --encoding utf-16."
        ) from None
    except LookupError:
        raise InputError(f"{encoding!r} is not an encoding; use a name such as utf-8, cp1252 or utf-16.") from None
