"""The reply schema, which is the same for every turn of both sides."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from codex_review.debate.base import FrozenModel
from codex_review.debate.types import Severity
from codex_review.text import collapse_whitespace

_NULL_SYNONYMS = ("", "null", "none", "no", "false", "n/a")


class ReplyModel(FrozenModel):
    # An unknown property could contain a finding, so it is a validation error and is not ignored.
    # The schema key of a field is its alias, else its name. Give a field an alias before renaming it.
    # A model writes the fields in order, so each conclusion follows its reasoning.
    model_config = ConfigDict(extra="forbid", validate_by_name=True, serialize_by_alias=True)


class ReportedFinding(ReplyModel):
    id: str
    title: str
    path: str | None = None
    line: int | None = None
    quote: str | None = None
    why: Annotated[str, Field(alias="why")]
    severity: Severity


class Position(ReplyModel):
    id: str
    path: str | None = None
    line: int | None = None
    quote: str | None = None
    reason: str
    stance: Literal["valid", "invalid", "unsure", "duplicate"]
    duplicate_of: str | None = None
    severity: Severity | None = None


class ReproductionFile(ReplyModel):
    path: str
    content: str


class Reproduction(ReplyModel):
    id: str
    files: tuple[ReproductionFile, ...]
    command: tuple[str, ...]
    expected_output: str
    control_command: tuple[str, ...] | None = None


class Edit(ReplyModel):
    path: str
    old: str | None
    """Text that occurs exactly once in the file. None creates the file."""
    new: str


class Draft(ReplyModel):
    id: str
    title: str
    files: tuple[str, ...]
    approach: str
    decisions: tuple[str, ...]
    sketch: Annotated[str, Field(alias="sketch")]
    edge_cases: tuple[str, ...]
    test: str
    edits: tuple[Edit, ...] = ()


class Judgement(ReplyModel):
    id: str
    reason: str
    stance: Literal["agree", "counter", "ask"]
    sketch: Annotated[str | None, Field(alias="sketch")] = None


class Answer(ReplyModel):
    id: str
    text: str


class Reply(ReplyModel):
    read_markers: tuple[str, ...] = ()
    message: str
    answers: tuple[Answer, ...] = ()
    findings: tuple[ReportedFinding, ...]
    positions: tuple[Position, ...]
    reproductions: tuple[Reproduction, ...] = ()
    contracts: tuple[Draft, ...]
    contract_positions: tuple[Judgement, ...]
    questions: tuple[str, ...]
    blocked: str | None
    done: bool

    @property
    def blocked_reason(self) -> str:
        """`blocked` on one line, or "" if it is null or a synonym of null."""
        reason = collapse_whitespace(self.blocked or "")
        return "" if reason.strip(" .").lower() in _NULL_SYNONYMS else reason


def build_reply_schema() -> dict[str, Any]:
    """Return the JSON schema of Reply for strict structured output: no `$ref`, and every property required."""
    schema = Reply.model_json_schema()

    def convert_node(node: dict[str, Any]) -> dict[str, Any]:
        if "$ref" in node:
            return convert_node(schema["$defs"][node["$ref"].rpartition("/")[2]])
        strict_node: dict[str, Any] = {
            key: node[key] for key in ("type", "enum", "additionalProperties") if key in node
        }
        if "anyOf" in node:
            strict_node["anyOf"] = [convert_node(option) for option in node["anyOf"]]
        if "items" in node:
            strict_node["items"] = convert_node(node["items"])
        if "properties" in node:
            strict_node["properties"] = {name: convert_node(child) for name, child in node["properties"].items()}
            strict_node["required"] = list(node["properties"])
        return strict_node

    return convert_node(schema)
