"""The times inside messages, and when to believe them."""

from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any

from edgefs.units import SECOND, to_microseconds

EARLIEST_US = to_microseconds(datetime(1990, 1, 1, tzinfo=UTC))
"""Clocks that were never set count up from 1970 or 1980."""

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
UNBELIEVABLE = -1


class Clock:
    def __init__(self, zone: tzinfo | None, max_ahead_us: int) -> None:
        self.zone = zone
        self.max_ahead_us = max_ahead_us

    def read(self, stamp: Any, arrival_us: int) -> int | None:
        """An epoch in s, ms, us or ns, or ISO 8601. None if it names no instant; else the time or UNBELIEVABLE."""
        if type(stamp) is str:
            try:
                moment = datetime.fromisoformat(stamp) if stamp[4:5] == "-" else None
                stamp = stamp if moment else int(stamp) if stamp.isdigit() else float(stamp)
            except ValueError:
                return UNBELIEVABLE if stamp else None
            if moment:
                return self._instant(moment, arrival_us)
        elif type(stamp) is not float and type(stamp) is not int:
            return None
        if not 0 < stamp < 1e20:
            return UNBELIEVABLE
        # The believable stretch is far less than a factor of 1000 wide, so at most one unit fits.
        if stamp < 1e11:
            time_us = round(stamp * SECOND)
        elif stamp < 1e14:
            time_us = round(stamp * 1000)
        else:
            time_us = round(stamp) if stamp < 1e17 else int(stamp) // 1000
        return time_us if EARLIEST_US <= time_us <= arrival_us + self.max_ahead_us else UNBELIEVABLE

    def _instant(self, moment: datetime, arrival_us: int) -> int | None:
        if moment.tzinfo:
            time_us = (moment - _EPOCH) // _MICROSECOND
        elif self.zone:
            both = (to_microseconds(moment.replace(tzinfo=self.zone, fold=fold)) for fold in (0, 1))
            time_us = min(both, key=lambda time_us: abs(time_us - arrival_us))
        else:
            return UNBELIEVABLE if moment.year < 1990 else None
        return time_us if EARLIEST_US <= time_us <= arrival_us + self.max_ahead_us else UNBELIEVABLE
