"""Reads a whole set-up: what runs a scheduler, its config, and the objects around them."""
