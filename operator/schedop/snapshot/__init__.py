"""A cluster as far as scheduling depends on it: read, saved, and prepared for a replay."""
