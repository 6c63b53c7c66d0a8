"""The base of every table in the settings file."""

import msgspec


class Section(msgspec.Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    """A subclass checks its values in `__post_init__` and raises `InputError`."""
