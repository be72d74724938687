"""To go: `read` takes events and frames itself."""

from ..reading.reader import read as read_events

__all__ = ["read_events"]
