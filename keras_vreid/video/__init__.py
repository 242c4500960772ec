"""Frames, box files and tracks."""
