"""A report for the terminal, for a pull request and for a browser."""
