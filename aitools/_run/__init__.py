"""Running a call. `chain.py` shows the steps in order, and `entries.py` is the way in."""
