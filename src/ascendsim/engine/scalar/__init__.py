"""The instructions of the scalar unit."""
