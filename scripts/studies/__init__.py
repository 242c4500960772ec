"""Produces the figures and pictures in the manual."""
