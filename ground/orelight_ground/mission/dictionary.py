"""What the declarations of the commands and telemetry say of each field."""

import inspect
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, get_args

import msgspec
from msgspec import inspect as types

from orelight_flight.commands import Command
from orelight_flight.telemetry import Telemetry

Message = type[msgspec.Struct]

COMMANDS: tuple[Message, ...] = get_args(Command)
TELEMETRY: tuple[Message, ...] = get_args(Telemetry)

# The constraints that msgspec enforces, under their names in JSON Schema.
_CONSTRAINTS = {
    "ge": "minimum",
    "gt": "exclusiveMinimum",
    "le": "maximum",
    "lt": "exclusiveMaximum",
    "min_length": "minLength",
    "max_length": "maxLength",
    "pattern": "pattern",
}
BOUNDS = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum")


@dataclass(frozen=True)
class Field:
    """`name` is on the wire, and `attribute` in Python. `type` leaves out null.

    `facts` holds the description, unit and limits, enforced or not, by JSON Schema's keywords.
    """

    name: str
    attribute: str
    type: types.Type
    nullable: bool
    facts: dict[str, Any]
    default: Any = msgspec.NODEFAULT

    @property
    def description(self) -> str:
        return str(self.facts.get("description", ""))

    @property
    def unit(self) -> str:
        return str(self.facts.get("unit", ""))

    @property
    def required(self) -> bool:
        return self.default is msgspec.NODEFAULT

    @property
    def item(self) -> "Field | None":
        """Each value of a list or a map. It has the whole's unit and bounds."""
        if isinstance(self.type, types.DictType):
            item = describe(self.name, self.type.value_type)
        elif isinstance(self.type, types.CollectionType):
            item = describe(self.name, self.type.item_type)
        else:
            return None
        shared = {k: v for k, v in self.facts.items() if k in (*BOUNDS, "unit", "description")}
        return replace(item, facts=shared | item.facts)


def describe(name: str, kind: types.Type) -> Field:
    """Take the annotations and the null off a type."""
    if isinstance(kind, types.Metadata):
        inner = describe(name, kind.type)
        return replace(inner, facts=inner.facts | (kind.extra_json_schema or {}))
    if isinstance(kind, types.UnionType) and kind.includes_none:
        rest = tuple(each for each in kind.types if not isinstance(each, types.NoneType))
        inner = describe(name, rest[0] if len(rest) == 1 else types.UnionType(rest))
        return replace(inner, nullable=True)
    limits = {word: getattr(kind, key, None) for key, word in _CONSTRAINTS.items()}
    return Field(name, name, kind, False, {k: v for k, v in limits.items() if v is not None})


def fields_of(message: Message) -> list[Field]:
    struct = types.type_info(message)
    assert isinstance(struct, types.StructType)
    fields = []
    for each in struct.fields:
        factory = each.default_factory
        default = factory() if callable(factory) else each.default
        field = describe(each.encode_name, each.type)
        fields.append(replace(field, attribute=each.name, default=default))
    return fields


def within(messages: Iterable[Message]) -> list[Message]:
    """These messages, and every struct that their fields hold at any depth."""
    found = list(messages)
    for message in found:
        for field in fields_of(message):
            found += [each for each in dict.fromkeys(_structs(field)) if each not in found]
    return found


def _structs(field: Field) -> Iterator[Message]:
    if isinstance(field.type, types.StructType):
        yield field.type.cls
    elif isinstance(field.type, types.UnionType):
        for kind in field.type.types:
            yield from _structs(describe(field.name, kind))
    elif field.item:
        yield from _structs(field.item)


def summary(message: Message) -> str:
    """The first paragraph of its own docstring, on one line."""
    return " ".join(inspect.cleandoc(message.__doc__ or "").partition("\n\n")[0].split())


def portable_pattern(pattern: str) -> str:
    """Other languages end a text with `$`. In Python that would let a line feed follow."""
    return pattern.replace(r"\Z", "$")
