"""pyasc's runtime configuration."""
