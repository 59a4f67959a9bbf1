"""Reads the options and declarations of a project's kernel, and builds its variants."""
