"""Settings for delivering models to devices."""

from edgefs.settings.section import Section


class FleetSettings(Section, frozen=True):
    canaries: int = 1
