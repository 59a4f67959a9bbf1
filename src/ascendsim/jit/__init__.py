"""Compiles annotated Python functions to machine code, caches it, and loads it. The engine and `timing` use it."""
