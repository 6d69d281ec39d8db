"""Bridges to agent frameworks, and tracing. Each module imports its own package."""
