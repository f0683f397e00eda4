"""The rules of the debate, as pure functions: no I/O, clock or randomness.

`types`, `phase`, `findings`, `contracts` and `state` do not load pydantic, because the app's first frame imports them.
They import pydantic models under TYPE_CHECKING: `@dataclass` evaluates annotations, which would resolve a lazy import.
"""
