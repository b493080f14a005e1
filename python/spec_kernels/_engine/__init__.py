"""Gives the C++ engine its models, its compiled parts and its callbacks."""
