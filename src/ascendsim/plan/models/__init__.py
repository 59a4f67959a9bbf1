"""Converts the config of a language model into the operations that one chip runs. `networks` is the entry point."""
