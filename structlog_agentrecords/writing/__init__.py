"""Processors and handlers that put records on disk."""
