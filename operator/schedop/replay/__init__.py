"""Runs the scheduler binary against a server in memory."""
