"""Settings of the broker connection, ingestion and the store."""

from edgefs.settings.section import Section


class MqttSettings(Section, frozen=True):
    username: str | None = None


class IngestSettings(Section, frozen=True):
    topics: tuple[str, ...] = ("#",)


class StoreSettings(Section, frozen=True):
    max_size: str = "1GB"
