"""Which nodes could be removed today."""
