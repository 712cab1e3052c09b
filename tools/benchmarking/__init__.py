"""The pieces of `benchmark.py`."""
