"""From a callable to a plan: how its arguments are read and how it is called."""
