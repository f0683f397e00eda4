"""Keeps the text that the user typed into a dialog but that was not recorded, until that dialog opens again."""

from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from codex_review.debate.events import Decision


@dataclass
class DraftStore:
    texts: dict[str, str] = field(default_factory=dict)
    """The text of each cancelled dialog and each rejected decision, by draft key."""
    submitted_keys: dict[str, str] = field(default_factory=dict)
    """The draft key of each submitted text."""

    def restore_text(self, decision: Decision) -> bool:
        """Store the text of the unrecorded `decision` as a draft. Return False if no dialog submitted any."""
        text = getattr(decision, "text", "") or getattr(decision, "reason", "")
        if not text or (key := self.submitted_keys.get(text)) is None:
            return False
        self.texts[key] = "\n\n".join(filter(None, (self.texts.get(key), text)))
        return True


_STORES: WeakKeyDictionary[object, DraftStore] = WeakKeyDictionary()


def get_draft_store(app: object) -> DraftStore:
    return _STORES.setdefault(app, DraftStore())
