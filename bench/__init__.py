"""The benchmarks: `python -m bench`. Each folder with an `__init__.py` is a subject."""
