"""Benchmarks, studies and preset builders. Run each from the top folder with `python -m`."""
