"""An optimizer's parameters, from a dict or from NAME=VALUE texts."""

from collections.abc import Iterable, Mapping
from typing import Annotated, TypeAlias, TypeVar

import msgspec
import numpy as np

from edgefs.errors import InputError

Share: TypeAlias = Annotated[float, msgspec.Meta(ge=0, le=1)]
Factor: TypeAlias = Annotated[float, msgspec.Meta(ge=0, le=100)]


class Params(msgspec.Struct, frozen=True, kw_only=True):
    """What every optimizer takes. `rho` weighs error against size in the published fitness; None is the paper's."""

    rho: Annotated[float, msgspec.Meta(ge=0.01, le=1)] | None = None


P = TypeVar("P", bound=Params)


def parse_params(texts: Iterable[str]) -> dict[str, str]:
    """The values of `--param NAME=VALUE` by name; the later one wins."""
    params = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals:
            raise InputError(f"{text!r} is not a parameter; write NAME=VALUE, as in map=logistic.")
        params[name.strip()] = value.strip()
    return params


def convert(given: Mapping[str, object], kind: type[P], optimizer: str) -> P:
    """Checked parameters from values or their texts."""
    fields = {field.name: field for field in msgspec.structs.fields(kind)} if given else {}
    values = {}
    for name, value in given.items():
        if name not in fields:
            raise InputError(f"{optimizer} has no parameter {name!r}. It has: {', '.join(sorted(fields))}.")
        plain = value.item() if isinstance(value, np.generic) else value.lower() if isinstance(value, str) else value
        try:
            values[name] = msgspec.convert(plain, fields[name].type, strict=False)
        except msgspec.ValidationError:
            allowed = _describe(msgspec.inspect.type_info(fields[name].type))
            raise InputError(f"The parameter {name} of {optimizer} must be {allowed}, not {value!r}.") from None
    return kind(**values)


def _describe(info: msgspec.inspect.Type) -> str:
    match info:
        case msgspec.inspect.UnionType(types=(first, *_)):
            return _describe(first)
        case msgspec.inspect.FloatType():
            return f"a number from {info.ge:g} to {info.le:g}"
        case msgspec.inspect.LiteralType():
            return "one of " + ", ".join(map(str, info.values))
    return "true or false"
