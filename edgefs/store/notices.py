"""Counts of the messages that were not stored as they came, by reason and topic."""

from typing import Literal, TypeAlias

import msgspec

from edgefs.store.database import Database

Kind: TypeAlias = Literal["ignored", "refused", "retimed"]
"""No readings by design; past a limit or malformed; stored, but at the time of arrival."""

_TOPICS_PER_REASON = 20
_TOPIC_LENGTH = 200


class Notice(msgspec.Struct):
    """`topic` is empty for the topics beyond the first twenty with this reason."""

    reason: str
    topic: str
    kind: Kind
    messages: int
    last_us: int


def add(db: Database, notice: Notice) -> None:
    topic = notice.topic[:_TOPIC_LENGTH]
    others = db.value("SELECT count(*) FROM notices WHERE reason = ? AND topic NOT IN (?, '')", notice.reason, topic)
    db.execute(
        "INSERT INTO notices VALUES (?, ?, ?, ?4, ?5) ON CONFLICT DO UPDATE SET messages = messages + ?4, last_us = ?5",
        notice.reason,
        topic if others < _TOPICS_PER_REASON else "",
        notice.kind,
        notice.messages,
        notice.last_us,
    )


def read(db: Database) -> list[Notice]:
    return [Notice(*row) for row in db.execute("SELECT * FROM notices ORDER BY messages DESC, reason, topic")]
