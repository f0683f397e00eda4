"""Codecs for dataclasses and pydantic models, built from their type annotations and declared stored keys."""

import annotationlib
import dataclasses
import sys
from collections.abc import Iterable
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError

from codex_review.storage.codec import (
    Codec,
    DecodeError,
    ExactTypeCodec,
    FloatCodec,
    FrozenSetCodec,
    LiteralCodec,
    MappingCodec,
    OptionalCodec,
    StringCodec,
    TupleCodec,
    create_type_error,
)


class StoredType:
    """Declares the stored key of each field of `python_type`, as `field_name="stored_key"`.

    A key of None excludes the field. A `cached_property` may be declared too: its value is stored, and is restored
    on decoding instead of being recomputed. A key that is absent from stored data takes the field's default.
    """

    def __init__(self, stored_name: str, python_type: type, /, **stored_keys: str | None) -> None:
        self.stored_name, self.python_type, self.stored_keys = stored_name, python_type, stored_keys


class RecordCodec(Codec):
    """The codec of a frozen dataclass or a pydantic model. Both keep their fields in `__dict__`."""

    def __init__(self, stored_type: StoredType, registry: CodecRegistry) -> None:
        self._name, self._type = stored_type.stored_name, stored_type.python_type
        self._is_model = issubclass(self._type, BaseModel)
        defaults = _get_field_defaults(self._type)
        if undeclared := defaults.keys() - stored_type.stored_keys.keys():
            raise TypeError(f"{self._type.__name__}.{min(undeclared)} has no stored key. Declare it in storage/keys/.")
        self._fields = {
            key: (name, registry.get_field_codec(self._type, name))
            for name, key in stored_type.stored_keys.items()
            if key is not None
        }
        self._derived_names = stored_type.stored_keys.keys() - defaults.keys()
        self._attribute_names = tuple(stored_type.stored_keys)
        self._optional_names = {name for name, default in defaults.items() if default is None}

    def encode_delta(self, value: Any, previous: Any) -> dict[str, Any]:
        data = {}
        for key, (name, codec) in self._fields.items():
            item = getattr(value, name)
            if previous is None:
                if item is not None or name not in self._optional_names:
                    data[key] = codec.encode_delta(item, None)
            elif not codec.is_unchanged(item, previous_item := getattr(previous, name)):
                data[key] = codec.encode_delta(item, previous_item)
        return data

    def decode_delta(self, data: Any, previous: Any, **field_values: Any) -> Any:
        """`field_values` supplies fields that `data` does not hold."""
        if type(data) is not dict:
            raise create_type_error("an object", data)
        values = field_values
        if previous is not None:
            attributes = vars(previous)
            values = {name: attributes[name] for name in self._attribute_names if name in attributes} | field_values
        fields = self._fields
        try:
            for key, item in data.items():
                if key not in fields:
                    raise DecodeError("unknown key, which a newer release may have written")
                name, codec = fields[key]
                values[name] = codec.decode_delta(item, values.get(name))
        except DecodeError as error:
            error.key_path.insert(0, key)
            raise
        if not self._derived_names:
            return self._create_instance(values)
        derived_values = {name: values.pop(name) for name in self._derived_names if name in values}
        instance = self._create_instance(values)
        vars(instance).update(derived_values)
        return instance

    def is_unchanged(self, value: Any, previous: Any) -> bool:
        # Equality ignores derived values, which differ after a change of the rules.
        return value is previous or (not self._derived_names and value == previous)

    def _create_instance(self, values: dict[str, Any]) -> Any:
        try:
            if self._is_model:
                return self._type.model_validate(values, by_alias=False, by_name=True)  # type: ignore[attr-defined]
            return self._type(**values)
        except ValidationError as error:
            details = error.errors()[0]
            raise DecodeError(f"invalid {self._name}: {'.'.join(map(str, details['loc']))}: {details['msg']}") from None
        except (TypeError, ValueError) as error:
            raise DecodeError(f"invalid {self._name}: {error}") from None


class CodecRegistry:
    """Builds codecs from type annotations. `field_codecs` has the codec for a field whose type is one of its keys."""

    def __init__(self, stored_types: Iterable[StoredType], field_codecs: dict[type, Codec]) -> None:
        self._stored_types = {stored_type.python_type: stored_type for stored_type in stored_types}
        self._record_codecs: dict[type, RecordCodec] = {}
        self._field_codecs = {str: StringCodec(), float: FloatCodec(), **field_codecs}
        self._field_codecs |= {int: ExactTypeCodec(int), bool: ExactTypeCodec(bool)}

    def get_record_codec(self, python_type: type) -> RecordCodec:
        if python_type not in self._stored_types:
            raise TypeError(f"{python_type} is not a stored type. Declare it in storage/keys/.")
        if python_type not in self._record_codecs:
            self._record_codecs[python_type] = RecordCodec(self._stored_types[python_type], self)
        return self._record_codecs[python_type]

    def get_field_codec(self, python_type: Any, name: str) -> Codec:
        if issubclass(python_type, BaseModel):
            return self._create_codec(python_type.model_fields[name].annotation)
        if name in python_type.__dataclass_fields__:
            annotation = python_type.__dataclass_fields__[name].type
        else:
            annotations = annotationlib.get_annotations(
                getattr(python_type, name).func, format=annotationlib.Format.FORWARDREF
            )
            annotation = annotations["return"]
        return self._create_codec(annotation, python_type.__module__)

    def _create_codec(self, annotation: Any, module_name: str = __name__) -> Codec:
        if isinstance(annotation, annotationlib.ForwardRef):  # it names a type that is imported under TYPE_CHECKING
            namespace = {item.__name__: item for item in self._stored_types} | vars(sys.modules[module_name])
            annotation = annotation.evaluate(globals=namespace, locals=namespace)
        origin, arguments = get_origin(annotation), get_args(annotation)
        if origin is Literal:
            return LiteralCodec(arguments)
        if origin in (Union, UnionType):
            members = [member for member in arguments if member is not NoneType]
            if all(get_origin(member) is Literal for member in members):
                values = tuple(value for member in members for value in get_args(member))
                return LiteralCodec((*values, None) if NoneType in arguments else values)
            if len(members) == 1:
                return OptionalCodec(self._create_codec(members[0], module_name))
        if origin is tuple and arguments[1:] == (...,):
            return TupleCodec(self._create_codec(arguments[0], module_name))
        if origin is frozenset:
            return FrozenSetCodec(self._create_codec(arguments[0], module_name))
        if origin is dict:
            return MappingCodec(*(self._create_codec(argument, module_name) for argument in arguments))
        return self._field_codecs.get(annotation) or self.get_record_codec(annotation)


def _get_field_defaults(python_type: Any) -> dict[str, Any]:
    if issubclass(python_type, BaseModel):
        return {name: field.default for name, field in python_type.model_fields.items()}
    return {field.name: field.default for field in dataclasses.fields(python_type)}
