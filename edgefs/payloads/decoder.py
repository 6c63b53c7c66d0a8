"""One message in, its readings out."""

from datetime import tzinfo
from typing import Any, TypeAlias

import msgspec

from edgefs.payloads import reasons
from edgefs.payloads.channels import Channels, Shape
from edgefs.payloads.clock import UNBELIEVABLE, Clock
from edgefs.payloads.decoded import Decoded, Row
from edgefs.payloads.memory import Bounded, Memory
from edgefs.payloads.message import Message, is_numeric, to_values
from edgefs.payloads.reasons import Refused
from edgefs.payloads.routes import Route, Router
from edgefs.payloads.syntax import MAX_NAME
from edgefs.settings.payloads import PayloadSettings
from edgefs.units import parse_size

_Shortcuts: TypeAlias = dict[tuple[str, ...], tuple[str | None, Shape, Clock]]
_MAX_SHORTCUTS = 32
_flat = msgspec.json.Decoder(dict[str, float | str | bool | None] | float).decode
_all_floats = frozenset({float}).issuperset


class Decoder:
    """Reads the messages of one connection, in their order. It is not for use by several threads at once.

    `zone` is that of times written without one; if it is None, such times are not used.
    """

    def __init__(self, settings: PayloadSettings, zone: tzinfo | None = None) -> None:
        self._max_bytes = parse_size(settings.max_size)
        self._memory = Memory()
        self._edition = self._memory.edition
        self._channels = Channels(settings, self._memory)
        self._router = Router(settings, zone, self._memory, self._channels)
        self._routes: Bounded[str, Route] = Bounded()
        self._shortcuts: Bounded[str, _Shortcuts] = Bounded()
        self._shortcuts_on = self._shortcuts.entries.get

    def decode(self, topic: str, payload: bytes, arrival_us: int, retained: bool = False) -> Decoded:
        """Never raises on bad input: the result says why a message gave nothing."""
        # A flat object with the keys of an earlier one is most of the traffic, so it is read here without a call.
        shortcuts = self._shortcuts_on(topic)
        if shortcuts is None or retained or len(payload) > self._max_bytes:
            return self._decode(topic, payload, arrival_us, retained)
        try:
            fields: Any = _flat(payload)
            if type(fields) is float:
                fields = {"": fields}
            time_key, shape, clock = shortcuts[tuple(fields)]
        except (ValueError, KeyError):
            return self._decode(topic, payload, arrival_us, retained)
        time_us = None
        if time_key is not None:
            time_us = clock.read(fields.pop(time_key), arrival_us)
            if time_us == UNBELIEVABLE:
                return self._decode(topic, payload, arrival_us, retained)
        values = list(fields.values())
        numeric = _all_floats(map(type, values))
        if not numeric:
            values = to_values(values, shape)
            numeric = is_numeric(values)
        return Decoded([Row(shape.names, time_us or arrival_us, values, time_us is not None, numeric)])

    def _decode(self, topic: str, payload: bytes, arrival_us: int, retained: bool) -> Decoded:
        try:
            if len(topic) > MAX_NAME:
                raise Refused(reasons.LONG_NAME)
            route = self._routes.entries.get(topic)
            if route is None:
                route = self._router.route(topic)
                self._routes.put(topic, route)
            if len(payload) > self._max_bytes and not route.closed:
                raise Refused(reasons.TOO_LARGE)
            message = Message(route.context, topic, payload, arrival_us, retained)
            route.read(message)
        except Refused as refusal:
            return Decoded(ignored=refusal.args[0], refused=True)
        finally:
            if self._edition != self._memory.edition:
                self._forget_topics()
        if route.plain:
            self._note_shortcut(message)
        return message.decoded()

    def _note_shortcut(self, message: Message) -> None:
        shape, settings = message.last_shape, message.context.settings
        simple = shape and shape.names and not (shape.picks or shape.checked or message.bad_clock)
        if not (message.flat and shape and simple) or settings.identity or settings.time == "arrival":
            self._shortcuts.drop(message.topic)
            return
        keys, time_key = message.flat
        if shape.verbatim and keys == ("",):  # The shortcut would read a bare identifier as a number.
            return
        shortcuts = self._shortcuts_on(message.topic) or {}
        if keys not in shortcuts:
            if len(shortcuts) == _MAX_SHORTCUTS:
                del shortcuts[next(iter(shortcuts))]
            shortcuts[keys] = time_key, shape, message.context.clock
            self._shortcuts.put(message.topic, shortcuts, sum(map(len, shortcuts)))

    def _forget_topics(self) -> None:
        self._edition = self._memory.edition
        for cache in (self._routes, self._shortcuts, self._channels.shapes):
            cache.clear()

    def remembered(self) -> bytes | None:
        """What senders have told so far, for `recall` after a restart; None if unchanged since the last call."""
        return self._memory.save()

    def recall(self, remembered: bytes) -> None:
        """Take up what an earlier decoder `remembered`."""
        self._memory.load(remembered)
        self._forget_topics()
