"""The speed and memory benchmarks. Run them with `python -m bench`."""
