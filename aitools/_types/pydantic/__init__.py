"""Everything that aitools knows about pydantic. Nothing here imports it until it is in use."""
