"""Tables, progress bars and pages that several commands share."""
