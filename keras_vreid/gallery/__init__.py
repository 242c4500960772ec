"""Stored sightings and their index. These take tables and arrays; `vreid.Gallery` adds a model."""
