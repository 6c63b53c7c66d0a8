"""The ingesting loop: receive, commit, and only then acknowledge."""

import logging
import threading
import time
from collections.abc import Callable
from itertools import chain

import msgspec

from edgefs.errors import listing
from edgefs.gateway.ingest_messages import Intake
from edgefs.gateway.ingest_timing import Pace, steady_us
from edgefs.mqtt import BrokerError, Link, Message, RefusedError, Session, check_filter, widest
from edgefs.mqtt.client import RETRY_S
from edgefs.service import Watchdog
from edgefs.settings import Settings
from edgefs.store.writer import Writer
from edgefs.units import SECOND, parse_duration, parse_size

log = logging.getLogger(__name__)

_GRACE_S = 3
_IDLE_S = 0.25
_SETTLE_S = 0.05
_STALL_US = 10 * SECOND


class Ingest:
    def __init__(self, settings: Settings, writer: Writer, stop: threading.Event) -> None:
        self._settings = settings
        self._writer = writer
        self._stop = stop
        self._topics = widest(map(check_filter, settings.ingest.topics))
        self._session = Session(
            client_id=settings.ingest.client_id or f"edgefs-{writer.fact('id')}",
            persistent=True,
            max_payload=parse_size(settings.payloads.max_size),
        )
        self._intake = Intake(settings, writer)
        self._watchdog = Watchdog()
        self._unacknowledged: list[Message] = []
        self._stored_already: set[tuple[int, str, bytes]] = set()

    def run(self, on_ready: Callable[[], None]) -> None:
        """Until `stop` is set. `on_ready` is called once the subscriptions first stand."""
        give_up_s: float | None = time.monotonic() + _GRACE_S
        complaint = None
        while not self._stop.is_set():
            try:
                with Link(self._settings, self._session) as link:
                    self._resume(link)
                    log.info(
                        "%s: storing %s from %s (MQTT %s).",
                        "Ready" if give_up_s else "Connected again",
                        listing(self._topics),
                        link.address,
                        link.protocol,
                    )
                    if give_up_s:
                        on_ready()
                    give_up_s = complaint = None
                    self._listen(link)
            except BrokerError as error:
                self._stored_already |= set(map(_identity, self._unacknowledged))
                self._commit()
                if give_up_s and (isinstance(error, RefusedError) or time.monotonic() > give_up_s):
                    raise
                if not give_up_s and type(error) is not complaint:
                    log.warning("%s Trying again until it works.", error)
                    complaint = type(error)
                self._rest()

    def _rest(self) -> None:
        until_s = time.monotonic() + RETRY_S
        while self._writer.tend() and time.monotonic() < until_s:
            pass
        self._watchdog.beat()
        self._stop.wait(until_s - time.monotonic())

    def _resume(self, link: Link) -> None:
        self._writer.note_outage()
        if link.resumed:
            self._catch_up(link, link.receive(_SETTLE_S))
        self._stored_already.clear()
        before = msgspec.json.decode(self._writer.fact("topics") or b"[]", type=list[str])
        if before != self._topics:
            if stale := [topic for topic in before if topic not in self._topics]:
                link.unsubscribe(stale)
            self._writer.set_fact("topics", msgspec.json.encode(self._topics))
        link.subscribe(self._topics)

    def _catch_up(self, link: Link, messages: list[Message]) -> None:
        """Take what the broker kept for us, a window a round. A round that is not full was the last of it."""
        fullest = 0
        while not self._stop.is_set():
            packet_ids: list[int] = []
            for received in chain([messages], link.round_trip()):
                self._take(received, backlog=True)
                if self._intake.is_full:  # Acknowledging now would let the next round run into this one.
                    packet_ids += self._commit()
                self._writer.tend()
                self._watchdog.beat()
            packet_ids += self._commit()
            link.acknowledge(packet_ids)
            if len(packet_ids) < max(fullest, 1):
                return
            fullest, messages = len(packet_ids), []

    def _listen(self, link: Link) -> None:
        pace = Pace(parse_duration(self._settings.ingest.commit_every) / SECOND)
        since_s: float | None = None
        wait_s, listened_us = 0.0, steady_us()
        while not self._stop.is_set():
            messages = link.receive(min(wait_s, _IDLE_S))
            if steady_us() - listened_us > _STALL_US:  # We were held up, so these may have waited for any time.
                self._intake.commit()
                self._writer.note_outage()
                self._catch_up(link, messages)
                messages = []
            now_s, listened_us, wait_s = time.monotonic(), steady_us(), _IDLE_S
            if messages:
                since_s = since_s or now_s
                self._take(messages)
            if since_s:
                wait_s = pace.wait_s(len(self._unacknowledged), since_s, now_s)
                if wait_s <= 0 or self._intake.is_full:
                    link.acknowledge(self._commit())
                    since_s, wait_s = None, _IDLE_S
            if self._writer.tend():
                wait_s = 0
            self._watchdog.beat()
        link.acknowledge(self._commit())

    def _take(self, messages: list[Message], backlog: bool = False) -> None:
        self._unacknowledged += [message for message in messages if message.packet_id]
        if self._stored_already:
            messages = [message for message in messages if _identity(message) not in self._stored_already]
        self._intake.take(messages, backlog)

    def _commit(self) -> list[int]:
        """Gives the packet ids that may now be acknowledged."""
        self._intake.commit()
        stored, self._unacknowledged = self._unacknowledged, []
        return [message.packet_id for message in stored]


def _identity(message: Message) -> tuple[int, str, bytes]:
    """A message that the broker sends again keeps its packet id."""
    return message.packet_id, message.topic, message.payload
