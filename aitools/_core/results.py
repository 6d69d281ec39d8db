"""The answer to a call, and its stored form."""

from typing import Any, Generic, Literal, Self, TypeAlias, TypeVar, final

import msgspec

from .calls import ToolCall
from .content import AIContent, DataContent, TextContent, UriContent, well_formed

T = TypeVar("T", covariant=True)

Status: TypeAlias = Literal[
    "ok",
    "invalid_arguments",
    "unknown_tool",
    "failed",
    "needs_approval",
    "denied",
    "timed_out",
    "cancelled",
    "deferred",
    "outcome_unknown",
]
"""How a call ended, as in `ToolResult.status`."""


class WithArtifact(msgspec.Struct, Generic[T], frozen=True):
    """Return this from a tool to give the application something that the model does not see.

    Annotate the tool `-> WithArtifact[Summary]`, or simply `-> Summary`.

    Attributes:
        value: The tool's result, for the model.
        artifact: Any object. It becomes `ToolResult.artifact`, and is never sent or stored.
    """

    value: T
    artifact: Any


class Attachments(msgspec.Struct, frozen=True):
    """The parts that few results have. Keeping them apart makes the usual result cheap to build."""

    value: Any = msgspec.UNSET
    """The result's value, where that cannot be worked out from the text."""
    artifact: Any = None
    held_call: ToolCall | None = None
    is_shortened: bool = False
    whole: "ToolResult | None" = None
    """For a shortened result, the full result. `to_json` does not keep it."""
    limit: int | None = None
    """The lowest `max_result_chars` of the tools that this result has come through."""
    call_index: int | None = None


@final
class ToolResult(msgspec.Struct, eq=False):
    """The answer to one call. A provider module's `messages()` takes a list of them.

    To make one yourself: `ToolResult(call.id, call.name, "ok", text)`. Two results are equal if
    their stored forms are, so `exception` and `artifact` are not compared.

    Attributes:
        call_id: The id of the `ToolCall`; empty for `registry.call`.
        name: The tool's name.
        status: `"ok"`, or the reason why not.
        text: What the model reads. Assigning other text drops the value and the content, so
            that nothing is left of what you redact.
        exception: What ended the call, if it failed. Its message may be unfit for the model.
        provider_data: That of the `ToolCall`.
        is_json: Whether `text` is JSON: that of `value`, or a page of it if `is_shortened`.
    """

    call_id: str
    name: str
    status: Status
    text: str
    exception: BaseException | None = None
    provider_data: dict[str, Any] | None = None
    is_json: bool = False
    _attachments: Attachments = Attachments()

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "text" and value != self.text:
            self.is_json = False
            self._attachments = msgspec.structs.replace(
                self._attachments, value=msgspec.UNSET, is_shortened=False, whole=None
            )
        super().__setattr__(name, value)

    @property
    def is_error(self) -> bool:
        """Whether `status` is anything but `"ok"`."""
        return self.status != "ok"

    @property
    def value(self) -> Any:
        """What `invoke` would have returned, however long; None for an error."""
        if self.status != "ok":
            return None
        if self._attachments.whole is not None:
            return self._attachments.whole.value
        if self._attachments.value is not msgspec.UNSET:
            return self._attachments.value
        return _decode(self.text) if self.is_json else self.text

    @property
    def content(self) -> list[AIContent]:
        """The text and media blocks that the tool returned; empty for any other result."""
        value = self._attachments.value
        if value is msgspec.UNSET or self.status != "ok":
            return []
        items = list(value) if isinstance(value, list | tuple) else [value]
        return items if all(isinstance(item, AIContent) for item in items) else []

    @property
    def artifact(self) -> Any:
        """What the tool passed to `WithArtifact` for the application; else None."""
        return self._attachments.artifact

    @property
    def held_call(self) -> ToolCall | None:
        """For `"needs_approval"`, the call to show to a person and to store; else None."""
        return self._attachments.held_call if self.status == "needs_approval" else None

    @property
    def call_index(self) -> int | None:
        """For a result from `astream`, the position of its call in the batch; else None.

        Use it to put the results in order, since some servers give several calls the same id.
        """
        return self._attachments.call_index

    @property
    def is_shortened(self) -> bool:
        """Whether `text` is only a first page. `content` then holds that page and any media."""
        return self._attachments.is_shortened

    def to_json(self) -> str:
        """The result as JSON text for storing, which every later release will read.

        It has all that a provider's `messages()` needs, including media, and any held call. It
        never has the exception or the artifact. For a shortened result it has only the first page,
        which is then the `value` of the restored result.
        """
        return msgspec.json.encode(self._stored()).decode()

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """Read what `to_json` wrote. Raises `ValueError` for anything else."""
        stored = msgspec.json.decode(text, type=_StoredResult)
        content = [_restored_content(block) for block in stored.content]
        return cls(
            stored.call_id,
            stored.name,
            stored.status,
            stored.text,
            provider_data=stored.provider_data,
            is_json=stored.is_json,
            _attachments=Attachments(
                content or msgspec.UNSET,
                held_call=stored.held_call,
                is_shortened=stored.is_shortened,
            ),
        )

    def _stored(self) -> "_StoredResult":
        return _StoredResult(
            self.call_id,
            self.name,
            self.status,
            self.text,
            self.is_json,
            [_stored_content(item) for item in self.content],
            self.provider_data,
            self.held_call,
            self.is_shortened,
        )

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, ToolResult):
            return NotImplemented
        return self._stored() == other._stored()

    def __repr__(self) -> str:
        return f"ToolResult({self.call_id!r}, {self.name!r}, {self.status!r}, {self.text!r})"


_decode = msgspec.json.Decoder().decode


def with_attachments(result: ToolResult, **attachments: Any) -> ToolResult:
    """A copy of a result, with these fields of its `Attachments` changed."""
    changed = msgspec.structs.replace(result._attachments, **attachments)
    return msgspec.structs.replace(result, _attachments=changed)


def with_page(result: ToolResult, page: str, media: list[AIContent]) -> ToolResult:
    """A copy that shows the model this JSON text and media, and keeps the value and artifact."""
    return with_attachments(
        msgspec.structs.replace(result, text=page, is_json=True),
        value=[TextContent(page), *media] if media else msgspec.UNSET,
        is_shortened=True,
        whole=result,
        limit=None,
    )


def as_answer_to(call: ToolCall, result: ToolResult) -> ToolResult:
    """A copy of `result` that has the id, the name and the provider's data of `call`."""
    return ToolResult(
        call.id,
        call.name,
        result.status,
        result.text,
        result.exception,
        call.provider_data,
        result.is_json,
        result._attachments,
    )


class _StoredText(msgspec.Struct, tag="text"):
    text: str


class _StoredData(msgspec.Struct, tag="data"):
    data: bytes
    media_type: str


class _StoredUri(msgspec.Struct, tag="uri"):
    uri: str
    media_type: str


_StoredContent: TypeAlias = _StoredText | _StoredData | _StoredUri


class _StoredResult(msgspec.Struct, omit_defaults=True):
    call_id: str
    name: str
    status: Status
    text: str
    is_json: bool = False
    content: list[_StoredContent] = []
    provider_data: dict[str, Any] | None = None
    held_call: ToolCall | None = None
    is_shortened: bool = False


def _stored_content(item: AIContent) -> _StoredContent:
    if isinstance(item, DataContent):
        return _StoredData(item.data, item.media_type)
    if isinstance(item, UriContent):
        return _StoredUri(well_formed(item.uri), item.media_type)
    return _StoredText(well_formed(item.describe()))


def _restored_content(block: _StoredContent) -> AIContent:
    if isinstance(block, _StoredData):
        return DataContent(block.data, block.media_type)
    if isinstance(block, _StoredUri):
        return UriContent(block.uri, block.media_type)
    return TextContent(block.text)
