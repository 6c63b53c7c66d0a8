"""What a user can say about files where they do not speak for themselves."""

from dataclasses import dataclass
from datetime import tzinfo

from edgefs.units import DAY, HOUR, MINUTE, SECOND

TIME_UNITS = {"ns": 0.001, "us": 1, "ms": 1000, "s": SECOND, "min": MINUTE, "h": HOUR, "d": DAY, "excel": DAY}
DATE_ORDERS = ("dmy", "mdy", "ymd")


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """None means that it is found from the file. The names are those of the command line's options."""

    time: str | None = None
    time_unit: str | None = None
    date_order: str | None = None
    zone: tzinfo | None = None
    timeless: bool = False
    encoding: str = "utf-8"
    header_line: int | None = None
    decimal: str | None = None
    missing: tuple[str, ...] = ()
    words: tuple[str, ...] = ()
    max_file_size: int = 1_000_000_000
