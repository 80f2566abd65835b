"""A small controller runtime: connection, client, watches, store, queue and election. It knows nothing of profiles."""
