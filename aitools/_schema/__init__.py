"""JSON Schema: one walker, and the transforms that options and providers are built from."""
