"""Replays a cluster on the real scheduler. Nothing here imitates a plugin."""
