"""Extracts the reply object from an agent's output and validates it against the reply schema."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from pydantic import ValidationError

from codex_review.debate.reply import Reply
from codex_review.text import replace_control_characters

_REPLY_START_PATTERN = re.compile(r'\{\s*"(?:' + "|".join(Reply.model_fields) + r')"\s*:')
_MAX_ERROR_COUNT = 20
_MAX_LOCATION_LENGTH = 60


class ReplyValidationError(Exception):
    def __init__(self, *validation_errors: str) -> None:
        super().__init__(*validation_errors)
        self.validation_errors = validation_errors[:_MAX_ERROR_COUNT]
        if (omitted_count := len(validation_errors) - _MAX_ERROR_COUNT) > 0:
            self.validation_errors += (f"And {omitted_count} more validation errors.",)


def parse_reply(text: str) -> Reply:
    """Return the reply in `text`, with control characters replaced. Prose or a code fence may surround the JSON.

    Raises ReplyValidationError unless `text` contains exactly one distinct reply that matches the schema.
    """
    if not text.strip():
        raise ReplyValidationError("The reply is empty.")
    try:
        objects = list(_decode_objects(text))
        # An object without `findings` may be a quotation in the prose. Two different complete replies are ambiguous.
        candidates = [candidate for candidate in objects if "findings" in candidate] or objects
        if not candidates:
            raise ReplyValidationError("The reply contains no JSON object in the reply format.")
        if any(candidate != candidates[0] for candidate in candidates):
            raise ReplyValidationError("The reply contains several JSON objects. Send exactly one.")
        return Reply.model_validate(map_strings(candidates[0], replace_control_characters))
    except RecursionError:
        raise ReplyValidationError("The reply is nested too deeply.") from None
    except ValidationError as error:
        messages = (_format_schema_error(details["loc"], details["msg"]) for details in error.errors())
        raise ReplyValidationError(*messages) from None


def map_strings(value: Any, transform: Callable[[str], str]) -> Any:
    """Return a copy of the JSON structure `value` with `transform` applied to each string, including the keys."""
    match value:
        case str():
            return transform(value)
        case list() | tuple():
            return [map_strings(item, transform) for item in value]
        case dict():
            return {transform(key): map_strings(item, transform) for key, item in value.items()}
    return value


def _decode_objects(text: str) -> Iterator[dict[str, Any]]:
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=_reject_duplicate_keys)
    offset = 0
    while match := _REPLY_START_PATTERN.search(text, offset):
        try:
            decoded_object, offset = decoder.raw_decode(text, match.start())
        except ValueError as error:
            # The malformed object may be the actual reply, so no other object may be accepted instead.
            raise ReplyValidationError(f"The reply is not valid JSON: {error}.") from None
        yield decoded_object


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    decoded_object = dict(pairs)
    if len(decoded_object) < len(pairs):
        raise ReplyValidationError("An object in the reply has the same property twice.")
    return decoded_object


def _format_schema_error(location: tuple[int | str, ...], message: str) -> str:
    # The name of an unknown property is untrusted text.
    key_path = re.sub(r"[^\w.]", "?", ".".join(map(str, location))[:_MAX_LOCATION_LENGTH])
    return f"{key_path}: {message}."
