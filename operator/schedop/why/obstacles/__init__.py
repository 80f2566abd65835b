"""Reads from the objects why a filter plugin refused a node. The scheduler has already said that it did."""
