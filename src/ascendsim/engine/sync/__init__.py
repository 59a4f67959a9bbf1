"""Synchronization between the pipes of one core."""
