"""A static CMake evaluator, for repositories that cannot be configured without CANN."""
