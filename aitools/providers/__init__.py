"""A turn with each provider's API. No module here imports an SDK.

`openai_chat`, `openai_responses`, `anthropic_messages`, `gemini` and `bedrock_converse` each have
`tools`, `calls`, `messages` and `Stream`.
"""

from .._core.errors import MalformedCall
from ._partial_call import PartialCall

__all__ = ["MalformedCall", "PartialCall"]
