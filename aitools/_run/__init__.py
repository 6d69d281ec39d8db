"""Running a call.

Start with `steps.py`, which says what a step is, and `chain.py`, which puts the steps in order.
`waiting.py` explains how one set of steps serves both sync and async callers.
"""
