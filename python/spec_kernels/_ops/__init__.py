"""The Python function of each op."""
