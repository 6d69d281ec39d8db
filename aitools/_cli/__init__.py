"""The `aitools` command."""
