"""The follow-up command that the user selected when exiting the app."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ExitAction:
    implement: tuple[str, ...] = ()
    """The IDs of the contracts to implement, as selected and confirmed by the user."""
    recheck: bool = False
