"""Settings for turning messages into readings."""

from edgefs.settings.section import Section


class PayloadSettings(Section, frozen=True):
    max_depth: int = 32
