"""InfluxDB line protocol."""

import re
from typing import Any

from edgefs.payloads import reasons
from edgefs.payloads.channels import Sender
from edgefs.payloads.message import Message
from edgefs.payloads.reasons import Refused
from edgefs.units import DAY

_FIRST_FIELD = re.compile(
    r"""(?:\#[^\n]*+\n\s*+)*+ (?:[^\s\\]|\\.)++ [ ] (?:[^\s=,\\]|\\.)++ =
    (?: " | [-+.\d]++(?:[eE][-+]?\d++)?[iu]?(?:[,\s]|$) | (?i:t|f|true|false)(?:[,\s]|$) )""",
    re.VERBOSE,
)


def is_lines(message: Message) -> bool:
    return type(message.document) is str and _FIRST_FIELD.match(message.document) is not None


def read_lines(message: Message) -> None:
    """Channels are `<measurement>,<sorted tags>/<field>`. A broken line does not take the others with it."""
    from line_protocol_parser import LineFormatError, parse_line

    points: list[dict[str, Any]] = []
    for line in filter(None, map(str.strip, message.document.split("\n"))):
        try:
            points += filter(None, [parse_line(line)])
        except LineFormatError:
            message.ignored = reasons.MALFORMED
    if not points:
        raise Refused(reasons.MALFORMED)
    times_us = [message.time(point["time"]) for point in points]
    # A clock that was never set: the spacing is taken as nanoseconds, and the newest line as the arrival.
    newest = max(point["time"] or 0 for point in points) if message.bad_clock else 0
    for point, time_us in zip(points, times_us, strict=True):
        if len(point["fields"]) > message.context.limits.max_fields:
            raise Refused(reasons.TOO_WIDE)
        prefix = ",".join([point["measurement"], *map("=".join, sorted(point["tags"].items()))])
        before_us = (newest - point["time"]) // 1000 if newest and point["time"] is not None else 0
        message.add(Sender(prefix, message.topic), point["fields"], time_us, before_us if before_us < DAY else 0)
