"""The proof of a revision: a trial scheduler runs the revision, and has to place probe Pods."""
