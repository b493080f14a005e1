"""Finds, compiles, keeps and calls kernel libraries."""
