"""From what a tool returned to what a model reads."""
