"""OpenAI's Responses API."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from typing import Any

from .._core.calls import ToolCall
from .._core.content import DataContent, UriContent
from .._core.conversion_options import Schema
from .._core.declaration import AIFunctionDeclaration
from .._core.results import ToolResult
from .._results import media as _media
from ._assembly import Ending
from ._draft import Draft
from ._joining import as_text, is_empty
from ._listing import Definition, Lister
from ._partial_call import PartialCall
from ._reading import KEEP_ALIVE, are_ordinary, fields, not_a_response, provider_id, unknown_event
from ._stream import BaseStream
from ._strict import OPENAI

__all__ = ["Stream", "calls", "messages", "tools"]

_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
_FAILURE_EVENTS = (
    *("error", "response.error", "response.cancelled"),
    *("response.refusal.delta", "response.refusal.done"),
)
# The API often adds events. Ignoring one is safe, since the last event repeats every call.
_OTHER_EVENTS = ("response.", "content_part_buffer.")
# Why a response may be incomplete. Any other reason, such as "content_filter", is a failure.
_INCOMPLETE: dict[object, Ending] = {
    **dict.fromkeys([None, "max_output_tokens", "max_tokens", "max_messages"], "limit"),
    "reasoning_deadline_exceeded": "limit",
    "steered": "success",  # the response stops between items
}


def _definition(heading: Definition, schema: Schema, is_strict: bool) -> Definition:
    # `strict` is always sent: without it this API tries strict mode.
    return {"type": "function", **heading, "parameters": schema, "strict": is_strict}


_LISTER = Lister(
    "openai_responses", "OpenAI", _definition, OPENAI, search_tool={"type": "tool_search"}
)


def tools(
    registry: Iterable[AIFunctionDeclaration], strict: bool = False, *, hosted_search: bool = True
) -> list[Any]:
    """Describe tools for a request to OpenAI.

    Args:
        registry: A `ToolRegistry`, or any iterable of tools.
        strict: Write the schemas in the subset that strict mode accepts. A tool that cannot be
            written in it is sent non-strict.
        hosted_search: If a tool has `defer_loading=True`, put OpenAI's search tool first in the
            list. Pass False if you add a search tool yourself.

    Returns:
        The value for `tools=` in `responses.create`. It is a fresh copy, which you may change.

    Raises:
        DefinitionError: If OpenAI would reject a name, or two tools have the same name.
    """
    return _LISTER.definitions(registry, strict, hosted_search)


def calls(response: object) -> list[ToolCall]:
    """Read the function calls in a response.

    A call to a tool in a namespace is named `namespace.name`.

    Args:
        response: The SDK's `Response`, or its JSON as a dict.

    Returns:
        The calls in order, to pass to `ToolRegistry.dispatch`. A call that is unfinished, or that
        is part of a failed response, has `is_cut_off` set and will not run.

    Raises:
        TypeError: If `response` is anything else, such as a streamed event.
    """
    reply = fields(response)
    output = reply.get("output")
    if not isinstance(output, list) and not ("output" in reply and reply.get("status")):
        raise not_a_response("response", reply)
    status = reply.get("status") or "completed"
    is_finished = status == "completed"
    found = []
    for entry in output or ():
        item = fields(entry)
        if item.get("type") == "function_call":
            arguments = item.get("arguments") or {}
            found.append(
                ToolCall(item.get("call_id", ""), _name(item), arguments, _provider_data(item))
            )
            if item.get("status") not in (None, "completed"):
                is_finished = False
        elif _is_refusal(item):
            is_finished = False
    if is_finished and are_ordinary(found):
        return found
    stream = Stream()
    stream._end(status, reply)
    return stream.calls()


def _is_refusal(item: Mapping[str, Any]) -> bool:
    if item.get("type") != "message" or not isinstance(item.get("content"), list):
        return False
    return any(fields(part).get("type") == "refusal" for part in item["content"])


def _name(item: Mapping[str, Any]) -> str:
    name: str = item.get("name") or ""
    namespace = item.get("namespace")
    # A deferred tool without a namespace comes back with its own name as the namespace.
    if namespace and namespace != name:
        return f"{namespace}.{name}"
    return name


def _provider_data(item: Mapping[str, Any]) -> dict[str, Any] | None:
    """The part of a call that must be sent back with its result."""
    if caller := item.get("caller"):
        return {"caller": dict(fields(caller))}
    return None


def messages(results: Iterable[ToolResult]) -> list[Any]:
    """Convert a turn's results to the input items that answer its calls.

    Args:
        results: All the results of the turn, as `ToolRegistry.dispatch` returns them.

    Returns:
        The items to append to `input` after the response's output: one `function_call_output` for
        each result.
    """
    items = []
    for result in results:
        item: dict[str, Any] = {
            "type": "function_call_output",
            "call_id": provider_id(result.call_id),
        }
        if result.content:
            item["output"] = _media.blocks(result, _text_block, _data_block, _link_block)
        else:
            item["output"] = _media.visible(result.text)
        if result.provider_data and "caller" in result.provider_data:
            item["caller"] = result.provider_data["caller"]
        items.append(item)
    return items


def _text_block(text: str) -> Any:
    return {"type": "input_text", "text": text}


def _data_block(item: DataContent, media_type: str) -> Any:
    if media_type in _media.IMAGES:
        return {"type": "input_image", "image_url": _media.data_url(item, media_type)}
    if media_type in ("audio/wav", "audio/mpeg"):
        return {"type": "input_audio", "audio_url": _media.data_url(item, media_type)}
    if media_type == _media.PDF:
        url = _media.data_url(item, media_type)
        return {"type": "input_file", "filename": "document.pdf", "file_data": url}
    return None


def _link_block(item: UriContent, media_type: str) -> Any:
    if _media.is_web(item) and media_type in _media.IMAGES:
        return {"type": "input_image", "image_url": item.uri}
    if _media.is_web(item) and media_type == _media.PDF:
        return {"type": "input_file", "file_url": item.uri}
    return None


class Stream(BaseStream):
    """Collects the tool calls of one streamed response.

    Pass every event to `feed`, and call `calls()` when the stream has ended. Use a new `Stream` for
    each response.
    """

    def _reset(self) -> None:
        super()._reset()
        # By index and id, and also under None for events that have no index.
        self._by_id: dict[tuple[int | None, object], Draft] = {}
        self._statuses: dict[Draft, object] = {}
        self._items_without_index = 0
        self._is_completed = False

    def feed(self, event: object) -> list[PartialCall]:
        """Read the next event of the stream.

        Args:
            event: The SDK's event, or its JSON as a dict.

        Returns:
            A `PartialCall` for each call that the event changed. These are for display only.

        Raises:
            TypeError: If the event is not from the Responses API.
            ValueError: If the event starts a second response after the first has ended.
        """
        data = fields(event)
        kind = data.get("type")
        if kind == "response.function_call_arguments.delta":
            return self._assembly.extend(self._draft_of_event(data), data.get("delta") or "")
        if kind == "response.output_item.added":
            return self._read_item(data.get("output_index"), fields(data["item"]), is_done=False)
        if kind == "response.output_item.done":
            return self._read_item(data.get("output_index"), fields(data["item"]), is_done=True)
        if kind == "response.function_call_arguments.done":
            return self._assembly.finish(self._draft_of_event(data), None, data.get("arguments"))
        if kind in _LAST_EVENTS:
            response = fields(data.get("response"))
            status = kind.removeprefix("response.")
            # Some servers end every stream with "response.completed".
            if status == "completed" and response.get("status") not in (None, "in_progress"):
                status = response["status"]
            return self._end(status, response)
        if kind == "response.created":
            self._begin(fields(data.get("response")))
        elif kind in _FAILURE_EVENTS:
            self._assembly.end("failure")
        elif not (isinstance(kind, str) and (kind.startswith(_OTHER_EVENTS) or kind in KEEP_ALIVE)):
            raise unknown_event("OpenAI's Responses API", data)
        return []

    def _position(self, index: int | None) -> int:
        """The place of a new item. llama.cpp gives none."""
        if index is not None:
            return index
        self._items_without_index += 1
        return self._items_without_index - 1

    def _draft_of_event(self, event: Mapping[str, Any]) -> Draft:
        index, item_id = event.get("output_index"), event.get("item_id")
        draft = self._by_id.get((index, item_id))
        # Some gateways give an item a new id in every event.
        if draft is None and (index is not None or not item_id):
            draft = self._assembly.draft_at(index)
        if draft is None:
            draft = self._assembly.new_draft(self._position(index))
            if item_id:
                self._by_id[index, item_id] = self._by_id[None, item_id] = draft
        return draft

    def _draft_of_item(self, index: int | None, item: Mapping[str, Any], is_done: bool) -> Draft:
        call_id, item_id = item.get("call_id"), item.get("id")
        draft = self._by_id.get((index, call_id)) or self._by_id.get((index, item_id))
        if draft is None and index is None and is_done and not (call_id or item_id):
            draft = self._assembly.draft_at(None)
        if draft is not None and call_id and draft.has_own_id and call_id != draft.id:
            # An item may end under a new call id. In any other case this is a new call that reuses
            # the item's id.
            ends_draft = is_done and not draft.is_closed and _name(item) == draft.name
            draft = draft if ends_draft else None
        if draft is None:
            draft = self._assembly.locate(self._position(index), call_id, _name(item))
        for key in (call_id, item_id):
            if key:
                self._by_id[index, key] = self._by_id[None, key] = draft
        return draft

    def _read_item(
        self, index: int | None, item: Mapping[str, Any], *, is_done: bool
    ) -> list[PartialCall]:
        if item.get("type") != "function_call":
            if index is not None or not is_done:
                self._assembly.skip(self._position(index))
            return []
        draft = self._draft_of_item(index, item, is_done)
        if is_done:
            return self._finish(draft, item)
        if draft.name:  # a repeated start
            return []
        _identify(draft, item)
        return self._assembly.extend(draft, as_text(item.get("arguments")), _name(item))

    def _finish(self, draft: Draft, item: Mapping[str, Any]) -> list[PartialCall]:
        _identify(draft, item)
        changed = self._assembly.finish(draft, _name(item), item.get("arguments"))
        status = item.get("status")
        if status != "completed" and status is not None:
            self._statuses[draft] = status
            draft.is_refused = self._is_unfinished(draft)
        elif self._statuses.get(draft, "in_progress") == "in_progress":
            self._statuses[draft] = "completed"
            draft.is_refused = False
        return changed

    def _is_unfinished(self, draft: Draft) -> bool:
        status = self._statuses.get(draft)
        if status is None:  # the item never ended
            return not draft.is_closed and is_empty(draft.arguments()[0])
        # A call that was made by the model's own code stays in progress until it is answered.
        if status == "in_progress":
            return not (self._is_completed and (draft.final or draft.pieces))
        return status != "completed"

    def _end(self, status: object, response: Mapping[str, Any]) -> list[PartialCall]:
        self._is_completed = status == "completed"
        output = [fields(item) for item in response.get("output") or ()]
        if any(map(_is_refusal, output)):
            self._assembly.end("failure")
        changed = self._read_output(output)
        for draft in self._assembly.drafts:
            draft.is_refused = self._is_unfinished(draft)
        ending: Ending = "success" if self._is_completed else "failure"
        if status == "incomplete":
            reason = fields(response.get("incomplete_details")).get("reason")
            ending = _INCOMPLETE.get(reason, "failure")
        return changed + self._assembly.end(ending)

    def _read_output(self, output: list[Mapping[str, Any]]) -> list[PartialCall]:
        """The last event repeats the items, and may be the first to give any of them."""
        items = {at: item for at, item in enumerate(output) if item.get("type") == "function_call"}
        if not items:
            return []
        assembly = self._assembly
        last = len(output) - 1
        assembly.last_other_block = -1 if last in items else last
        # A streamed call is paired by its id, or by its name where the ids are missing or new.
        ids = {item.get("call_id") for item in items.values()}
        unpaired: defaultdict[object, deque[Draft]] = defaultdict(deque)
        for draft in assembly.drafts:
            unpaired[draft.id if draft.name and draft.id in ids else draft.name].append(draft)
        nameless = unpaired.pop("", ())
        changed = []
        for position, item in items.items():
            waiting = unpaired.get(item.get("call_id")) or unpaired.get(_name(item))
            draft = waiting.popleft() if waiting else assembly.new_draft(position)
            draft.position = position
            changed += self._finish(draft, item)
        if nameless and all(item.get("arguments") for item in items.values()):
            for draft in nameless:
                assembly.withdraw(draft)
        return changed


def _identify(draft: Draft, item: Mapping[str, Any]) -> None:
    if call_id := item.get("call_id"):
        draft.id, draft.has_own_id = call_id, True
    draft.provider_data = _provider_data(item) or draft.provider_data
