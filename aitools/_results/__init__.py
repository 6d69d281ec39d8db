"""From what a tool returned to what a model reads."""

from . import libraries as libraries
