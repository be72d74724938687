"""The record format in both directions. No I/O and no structlog."""
