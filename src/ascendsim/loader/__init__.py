"""Identifies built libraries, loads them into this process, and maps their addresses to source lines."""
