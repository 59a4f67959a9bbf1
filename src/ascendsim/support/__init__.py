"""Utilities that depend on no other package."""
