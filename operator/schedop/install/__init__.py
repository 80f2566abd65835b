"""Pure: the objects that install the operator."""
