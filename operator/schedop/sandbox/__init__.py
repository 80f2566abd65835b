"""A real local control plane, for trying and for tests."""
