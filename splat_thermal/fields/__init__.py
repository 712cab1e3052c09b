"""Scenes: what is seen along given rays at given times."""
