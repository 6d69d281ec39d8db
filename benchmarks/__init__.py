"""aitools beside hand-written code and its peers. Run `python -m benchmarks --help`."""
