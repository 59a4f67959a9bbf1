"""Generates the element loop for each combination of semantics and types."""
