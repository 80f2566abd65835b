"""The in-tree plugins' args: fields, defaults and rules together."""
