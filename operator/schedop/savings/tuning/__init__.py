"""The search for a better config."""
