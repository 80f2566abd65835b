"""A simulated cluster: its state, models of its controllers, and the real scheduler beside a server in memory."""
