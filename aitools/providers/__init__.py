"""The formats of each provider's API. No module here imports an SDK.

The modules `openai_chat`, `openai_responses`, `anthropic_messages`, `gemini` and `bedrock_converse`
have the same four parts:

- `tools` describes a registry's tools for a request.
- `calls` reads the tool calls in a response.
- `Stream` collects the tool calls of a streamed response.
- `messages` turns the results into the messages for the next request.
"""

from .._core.errors import MalformedCall
from ._partial_call import PartialCall

__all__ = ["MalformedCall", "PartialCall"]
