"""Builds and loads the host code of a project, and implements the toolkit functions that it calls."""
