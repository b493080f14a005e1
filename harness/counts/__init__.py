"""Counts the launches and bytes of our ops. Tests bound them, and the benchmarks print them."""
