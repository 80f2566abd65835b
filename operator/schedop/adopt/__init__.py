"""`schedop adopt`: takes over a running, hand-written scheduler."""
