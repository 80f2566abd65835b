"""What a config or fewer nodes would save: `simulate`, `shrink` and `tune`."""
