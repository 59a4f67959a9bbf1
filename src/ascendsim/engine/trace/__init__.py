"""Caches and replays the instruction traces of high-level calls."""
