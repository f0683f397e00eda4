"""States the reply schema in the prompt, for a CLI that has no schema option."""

import json
from typing import Any


def prepend_schema(prompt: str, schema: dict[str, Any]) -> str:
    """Return `schema`, followed by `prompt`, whose last line must remain the `required` line."""
    return (
        "Your final message must be exactly one JSON object that matches this JSON schema, with no other text: "
        f"{json.dumps(schema, separators=(',', ':'))}\n\n{prompt}"
    )
