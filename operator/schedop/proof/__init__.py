"""The proof of a revision: a trial scheduler runs the revision behind a proxy, and has to place the cluster's Pods."""
