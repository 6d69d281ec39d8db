"""A turn with each provider's API. No module here imports an SDK.

`openai_chat`, `openai_responses`, `anthropic_messages`, `gemini` and `bedrock_converse` each have
`tools`, `calls`, `messages` and `Stream`.
"""
