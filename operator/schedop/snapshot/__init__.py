"""A cluster as far as scheduling depends on it: read, saved, and described by types."""
