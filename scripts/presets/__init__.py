"""Builds and measures the presets."""
