"""One message in, its readings out."""

from datetime import tzinfo

import msgspec

from edgefs.payloads.clock import UNBELIEVABLE, Clock
from edgefs.payloads.decoded import Decoded, Row
from edgefs.readings import MISSING, parse_value
from edgefs.settings.payloads import PayloadSettings
from edgefs.units import DAY

_flat = msgspec.json.Decoder(dict[str, float | str | bool | None]).decode


class Decoder:
    def __init__(self, settings: PayloadSettings, zone: tzinfo | None = None) -> None:
        self._clock = Clock(zone, DAY)

    def decode(self, topic: str, payload: bytes, arrival_us: int, retained: bool = False) -> Decoded:
        if not payload or topic.startswith("edgefs/"):
            return Decoded(ignored="no readings")
        try:
            fields = _flat(payload) if payload.startswith(b"{") else {"": payload.decode()}
        except ValueError:
            return Decoded(ignored="malformed", refused=True)
        stamp = next((fields.pop(key) for key in ("ts", "timestamp", "time") if key in fields), None)
        time_us = self._clock.read(stamp, arrival_us)
        timed = time_us not in (None, UNBELIEVABLE)
        names = tuple(f"{topic}/{key}" if key else topic for key in fields)
        values = [parse_value(v) if isinstance(v, str) else MISSING if v is None else float(v) for v in fields.values()]
        row = Row(names, time_us if timed else arrival_us, values, timed, str not in map(type, values))
        return Decoded(held=[row], ignored="retained") if retained and not timed else Decoded([row])

    def remembered(self) -> bytes | None:
        """What senders have told so far, for `recall` after a restart; None if unchanged since the last call."""
        return None

    def recall(self, remembered: bytes) -> None:
        """Take up what an earlier decoder `remembered`."""
