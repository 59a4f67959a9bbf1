"""Detects races, operand overlap and uninitialized data, and records the reports."""
