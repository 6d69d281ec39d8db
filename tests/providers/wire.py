"""Each provider's responses and streams, built from a list of (id, name, JSON text)."""

import json
from itertools import zip_longest


def halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def interleaved(streams):
    return [event for step in zip_longest(*streams) for event in step if event]


class Chat:
    head = {"id": "r", "created": 1, "model": "m"}

    def response(self, calls, cut=False):
        message = {"role": "assistant", "content": None if calls else "Done."}
        if calls:
            message["tool_calls"] = [
                {"id": id, "type": "function", "function": {"name": name, "arguments": text}}
                for id, name, text in calls
            ]
        choice = {"index": 0, "message": message, "finish_reason": self._reason(calls, cut)}
        return {**self.head, "object": "chat.completion", "choices": [choice]}

    def _reason(self, calls, cut):
        return "length" if cut else "tool_calls" if calls else "stop"

    def chunk(self, delta, reason=None):
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        return {**self.head, "object": "chat.completion.chunk", "choices": [choice]}

    def events(self, calls, cut=False):
        deltas = interleaved(
            [{"index": at, "id": id, "type": "function", "function": {"name": name}}]
            + [{"index": at, "function": {"arguments": half}} for half in halves(text)]
            for at, (id, name, text) in enumerate(calls)
        )
        return [
            self.chunk({"role": "assistant", "content": None if calls else "Done."}),
            *(self.chunk({"tool_calls": [delta]}) for delta in deltas),
            self.chunk({}, self._reason(calls, cut)),
        ]


class Responses:
    def response(self, calls, cut=False):
        said = {"type": "output_text", "text": "Done.", "annotations": []}
        output = [
            {
                "type": "function_call",
                "id": f"fc_{id}",
                "call_id": id,
                "name": name,
                "arguments": text,
            }
            for id, name, text in calls
        ] or [
            {
                "type": "message",
                "id": "m",
                "role": "assistant",
                "status": "completed",
                "content": [said],
            }
        ]
        return {
            **{"id": "r", "object": "response", "created_at": 1, "model": "m", "output": output},
            **{"parallel_tool_calls": True, "tool_choice": "auto", "tools": []},
            "status": "incomplete" if cut else "completed",
        }

    def events(self, calls, cut=False):
        response = self.response(calls, cut)

        def item_events(at, item):
            place = {"output_index": at, "item_id": item["id"]}
            yield {"type": "response.output_item.added", **place, "item": item | {"arguments": ""}}
            for half in halves(item["arguments"]):
                yield {"type": "response.function_call_arguments.delta", **place, "delta": half}
            yield {"type": "response.output_item.done", **place, "item": item}

        events = [
            {
                "type": "response.created",
                "response": response | {"output": [], "status": "in_progress"},
            },
            *interleaved(item_events(*pair) for pair in enumerate(response["output"]) if calls),
            {"type": f"response.{response['status']}", "response": response},
        ]
        return [event | {"sequence_number": at} for at, event in enumerate(events)]


class Anthropic:
    def response(self, calls, cut=False):
        content = [{"type": "text", "text": "Looking." if calls else "Done."}]
        content += [
            {"type": "tool_use", "id": id, "name": name, "input": json.loads(text or "{}")}
            for id, name, text in calls
        ]
        return {
            **{"id": "r", "type": "message", "role": "assistant", "model": "m", "content": content},
            "stop_reason": "max_tokens" if cut else "tool_use" if calls else "end_turn",
            "usage": {"input_tokens": 1, "output_tokens": 1},
        }

    def events(self, calls, cut=False):
        message = self.response(calls, cut)

        def block_events(at, block):
            is_call = block["type"] == "tool_use"
            yield {
                "type": "content_block_start",
                "index": at,
                "content_block": block | ({"input": {}} if is_call else {}),
            }
            for half in halves(calls[at - 1][2]) if is_call else ():
                yield {
                    "type": "content_block_delta",
                    "index": at,
                    "delta": {"type": "input_json_delta", "partial_json": half},
                }
            yield {"type": "content_block_stop", "index": at}

        return [
            {"type": "message_start", "message": message | {"content": [], "stop_reason": None}},
            *interleaved(block_events(*pair) for pair in enumerate(message["content"])),
            {
                "type": "message_delta",
                "delta": {"stop_reason": message["stop_reason"]},
                "usage": {"output_tokens": 1},
            },
            {"type": "message_stop"},
        ]


class Gemini:
    def response(self, calls, cut=False):
        parts = [
            {
                "functionCall": {"id": id, "name": name, "args": json.loads(text or "{}")},
                "thoughtSignature": "c2ln",
            }
            for id, name, text in calls
        ] or [{"text": "Done."}]
        reason = "MAX_TOKENS" if cut else "STOP"
        return {
            "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": reason}]
        }

    def events(self, calls, cut=False):
        [candidate] = self.response(calls, cut)["candidates"]
        chunks = [
            {"content": {"role": "model", "parts": [part]}}
            for part in candidate["content"]["parts"]
        ]
        chunks[-1]["finishReason"] = candidate["finishReason"]
        return [{"candidates": [chunk]} for chunk in chunks]


class Bedrock:
    def response(self, calls, cut=False):
        content = [
            {"toolUse": {"toolUseId": id, "name": name, "input": json.loads(text or "{}")}}
            for id, name, text in calls
        ] or [{"text": "Done."}]
        reason = "max_tokens" if cut else "tool_use" if calls else "end_turn"
        return {
            "output": {"message": {"role": "assistant", "content": content}},
            "stopReason": reason,
        }

    def events(self, calls, cut=False):
        def block_events(at, id, name, text):
            place = {"contentBlockIndex": at}
            yield {
                "contentBlockStart": {
                    **place,
                    "start": {"toolUse": {"toolUseId": id, "name": name}},
                }
            }
            for half in halves(text):
                yield {"contentBlockDelta": {**place, "delta": {"toolUse": {"input": half}}}}
            yield {"contentBlockStop": place}

        return [
            {"messageStart": {"role": "assistant"}},
            *interleaved(block_events(at, *call) for at, call in enumerate(calls)),
            {"messageStop": {"stopReason": self.response(calls, cut)["stopReason"]}},
        ]


WIRES = {
    "openai_chat": Chat(),
    "openai_responses": Responses(),
    "anthropic_messages": Anthropic(),
    "gemini": Gemini(),
    "bedrock_converse": Bedrock(),
}


def in_sequence(provider, calls):
    """The events for a list of (id, name, pieces of text), one call after another.

    Only the pieces hold the arguments: no event states them whole.
    """
    events = WIRES[provider].events([])
    first, last = events[:1], events[-1:]
    if provider == "anthropic_messages":
        last = events[-2:]
    blocks = (_block_events(provider, at, *call) for at, call in enumerate(calls))
    return [*first, *(event for block in blocks for event in block), *last]


def _block_events(provider, at, id, name, pieces):
    if provider == "openai_chat":
        start = {"index": at, "id": id, "function": {"name": name, "arguments": ""}}
        deltas = [{"index": at, "function": {"arguments": piece}} for piece in pieces]
        return [WIRES[provider].chunk({"tool_calls": [item]}) for item in [start, *deltas]]
    if provider == "openai_responses":
        place = {"output_index": at, "item_id": f"fc_{id}"}
        item = {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name}
        delta = {"type": "response.function_call_arguments.delta", **place}
        return [
            {"type": "response.output_item.added", **place, "item": item},
            *(delta | {"delta": piece} for piece in pieces),
            {"type": "response.output_item.done", **place, "item": item},
        ]
    if provider == "anthropic_messages":
        block = {"type": "tool_use", "id": id, "name": name, "input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        return [
            {"type": "content_block_start", "index": at, "content_block": block},
            *({"type": "content_block_delta", "index": at, "delta": delta} for delta in deltas),
            {"type": "content_block_stop", "index": at},
        ]
    place = {"contentBlockIndex": at}
    deltas = [{"toolUse": {"input": piece}} for piece in pieces]
    return [
        {"contentBlockStart": {**place, "start": {"toolUse": {"toolUseId": id, "name": name}}}},
        *({"contentBlockDelta": {**place, "delta": delta}} for delta in deltas),
        {"contentBlockStop": place},
    ]


def without_indexes(events):
    """Responses events as llama.cpp sends them: its items have only a `call_id`."""

    def change(item):
        if "item_id" in item:
            item["item_id"] = item["item_id"].removeprefix("fc_")
        if "call_id" in item:
            del item["id"]
        item.pop("output_index", None)
        return item

    return json.loads(json.dumps(events), object_hook=change)


def vertex_chunk(function_call):
    return {"candidates": [{"content": {"parts": [{"functionCall": function_call}]}}]}
