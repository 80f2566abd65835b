"""Facts about one Pod: its requests, its workload, and why it is pending."""
