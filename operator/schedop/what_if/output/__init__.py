"""What `schedop what-if` prints."""
