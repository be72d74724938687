"""Frames, transcripts and figures. Their libraries are optional extras."""
