"""Reads and checks the arguments that several ops share."""
