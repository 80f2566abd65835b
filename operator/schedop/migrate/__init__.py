"""Pure: an existing scheduler set-up in, a SchedulerProfile out."""
