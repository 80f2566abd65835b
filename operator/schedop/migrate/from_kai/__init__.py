"""The second stage, for KAI."""
