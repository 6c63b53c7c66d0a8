"""Settings for delivering models to devices, and of the agent that receives them."""

from edgefs.errors import InputError
from edgefs.settings.section import Section
from edgefs.units import parse_duration, parse_size


class FleetSettings(Section, frozen=True):
    canaries: int = 1
    soak: str | None = None
    max_failures: float = 0.1
    max_model_size: str = "16MiB"

    def __post_init__(self) -> None:
        if self.canaries < 0:
            raise InputError("canaries is a number of devices; write 0 for none.")
        if not 0 <= self.max_failures <= 1:
            raise InputError("max_failures is a share of the devices, from 0 to 1.")
        if self.soak is not None:
            parse_duration(self.soak)
        parse_size(self.max_model_size)
