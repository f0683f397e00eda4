"""The stored key of every field in a journal, as `field_name="stored_key"`.

To rename a Python field, change the keyword and keep the string.
To add a field, give it a default and declare it in this package.
"""

from codex_review.storage.keys.events import EVENT_TYPES
from codex_review.storage.keys.state import STATE_TYPES
from codex_review.storage.keys.values import VALUE_TYPES

STORED_TYPES = (*EVENT_TYPES, *VALUE_TYPES, *STATE_TYPES)
