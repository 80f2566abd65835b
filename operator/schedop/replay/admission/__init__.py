"""What the API server makes of a template, and why it refuses a Pod."""
