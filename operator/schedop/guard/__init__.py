"""`schedop guard`: refuses a binding if another scheduler has just taken the room. The scheduler then tries again."""
