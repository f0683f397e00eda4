"""Converts typed values to and from JSON deltas. Decoding checks every type and sanitizes every string.

A delta describes a value relative to its previous value. Without a previous value, it is the whole value.

| type | delta |
|---|---|
| scalar, frozenset | the value |
| dataclass, model | an object with the delta of each changed field |
| dict | an object with the delta of each changed entry; `[keys, object]` if keys were removed or reordered |
| tuple | an array, or `{"keep": count, "append": array}`; each item is a delta to the previous item at its index |
"""

import dataclasses
import reprlib
from typing import Any

from codex_review.text import replace_control_characters

MAX_FLOAT_MAGNITUDE = 1e15


class DecodeError(ValueError):
    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.key_path: list[str] = []

    def __str__(self) -> str:
        return ": ".join(filter(None, (".".join(self.key_path), self.args[0])))


class Codec:
    """`previous` is None where there is no previous value."""

    def encode_delta(self, value: Any, previous: Any) -> Any:
        return value

    def decode_delta(self, data: Any, previous: Any) -> Any:
        raise NotImplementedError

    def is_unchanged(self, value: Any, previous: Any) -> bool:
        return value is previous or value == previous


class StringCodec(Codec):
    def decode_delta(self, data: Any, previous: Any) -> str:
        if type(data) is not str:
            raise create_type_error("a string", data)
        # Most strings need no change, and this test is faster than replace_control_characters().
        return data if data.replace("\n", "").isprintable() else replace_control_characters(data)


class FloatCodec(Codec):
    def decode_delta(self, data: Any, previous: Any) -> float:
        if type(data) not in (int, float) or not abs(data) < MAX_FLOAT_MAGNITUDE:
            raise create_type_error(f"a number below {MAX_FLOAT_MAGNITUDE:g}", data)
        return float(data)


@dataclasses.dataclass
class ExactTypeCodec(Codec):
    python_type: type

    def decode_delta(self, data: Any, previous: Any) -> Any:
        if type(data) is not self.python_type:
            raise create_type_error(self.python_type.__name__, data)
        return data


@dataclasses.dataclass
class LiteralCodec(Codec):
    allowed_values: tuple[Any, ...]

    def decode_delta(self, data: Any, previous: Any) -> Any:
        if data not in self.allowed_values:
            raise create_type_error(f"one of {self.allowed_values}", data)
        return data


@dataclasses.dataclass
class OptionalCodec(Codec):
    value_codec: Codec

    def encode_delta(self, value: Any, previous: Any) -> Any:
        return None if value is None else self.value_codec.encode_delta(value, previous)

    def decode_delta(self, data: Any, previous: Any) -> Any:
        return None if data is None else self.value_codec.decode_delta(data, previous)


@dataclasses.dataclass
class FrozenSetCodec(Codec):
    item_codec: Codec

    def encode_delta(self, value: frozenset[Any], previous: Any) -> Any:
        return [self.item_codec.encode_delta(item, None) for item in sorted(value)]

    def decode_delta(self, data: Any, previous: Any) -> frozenset[Any]:
        if type(data) is not list:
            raise create_type_error("an array", data)
        return frozenset(self.item_codec.decode_delta(item, None) for item in data)


@dataclasses.dataclass
class TupleCodec(Codec):
    item_codec: Codec

    def encode_delta(self, value: tuple[Any, ...], previous: Any) -> Any:
        previous, keep_count = previous or (), 0
        max_keep_count = min(len(value), len(previous))
        while keep_count < max_keep_count and value[keep_count] is previous[keep_count]:
            keep_count += 1
        previous_items = iter(previous[keep_count:])
        items = [self.item_codec.encode_delta(item, next(previous_items, None)) for item in value[keep_count:]]
        return {"keep": keep_count, "append": items} if keep_count else items

    def decode_delta(self, data: Any, previous: Any) -> tuple[Any, ...]:
        previous, keep_count = previous or (), 0
        if type(data) is dict and data.keys() == {"keep", "append"}:
            keep_count, data = data["keep"], data["append"]
            if type(keep_count) is not int or not 0 <= keep_count <= len(previous):
                raise create_type_error(f'a "keep" count from 0 to {len(previous)}', keep_count)
        if type(data) is not list:
            raise create_type_error("an array", data)
        previous_items, decode_item = iter(previous[keep_count:]), self.item_codec.decode_delta
        return (*previous[:keep_count], *[decode_item(item, next(previous_items, None)) for item in data])


@dataclasses.dataclass
class MappingCodec(Codec):
    key_codec: Codec
    value_codec: Codec

    def encode_delta(self, value: dict[str, Any], previous: Any) -> Any:
        previous = previous or {}
        changes = {
            key: self.value_codec.encode_delta(item, previous.get(key))
            for key, item in value.items()
            if key not in previous or not self.value_codec.is_unchanged(item, previous[key])
        }
        keys = list(value)
        return changes if keys[: len(previous)] == list(previous) else [keys, changes]

    def decode_delta(self, data: Any, previous: Any) -> dict[str, Any]:
        mapping, keys = dict(previous or {}), None
        if type(data) is list and len(data) == 2 and type(data[0]) is list:
            keys, data = [self.key_codec.decode_delta(key, None) for key in data[0]], data[1]
        if type(data) is not dict:
            raise create_type_error("an object", data)
        for stored_key, item in data.items():
            key = self.key_codec.decode_delta(stored_key, None)
            try:
                mapping[key] = self.value_codec.decode_delta(item, mapping.get(key))
            except DecodeError as error:
                error.key_path.insert(0, key)
                raise
        if keys is None:
            return mapping
        if missing_keys := set(keys) - mapping.keys():
            raise DecodeError(f"no value for key {min(missing_keys)!r}")
        return {key: mapping[key] for key in keys}

    def is_unchanged(self, value: Any, previous: Any) -> bool:
        return value is previous or (
            list(value) == list(previous)
            and all(map(self.value_codec.is_unchanged, value.values(), previous.values(), strict=True))
        )


def create_type_error(expected: str, data: Any) -> DecodeError:
    return DecodeError(f"expected {expected}, got {reprlib.repr(data)}")
