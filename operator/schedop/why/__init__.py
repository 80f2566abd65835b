"""Why a Pod waits, and which change would get it a node."""
