"""What `schedop why` prints."""
