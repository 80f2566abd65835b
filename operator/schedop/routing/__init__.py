"""Label selectors, and the rules that decide which profile gets a new Pod."""
