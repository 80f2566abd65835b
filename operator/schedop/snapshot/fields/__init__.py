"""The fields that a snapshot keeps of each kind.

A shape is a type, a list of one shape, or a map of shapes. A key that ends with "!" is required, and the key "*" stands
for any key.
"""
