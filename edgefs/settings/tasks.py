"""Settings of the daemon's scheduled selections and of its metrics."""

from edgefs.settings.section import Section
from edgefs.settings.select import SelectOptions


class Task(SelectOptions, frozen=True):
    every: str | None = None


class MetricsSettings(Section, frozen=True):
    port: int | None = None
