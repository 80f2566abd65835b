"""What the commands make of the objects in a cluster."""
