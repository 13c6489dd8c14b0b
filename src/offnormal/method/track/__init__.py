"""Track: evidence to alarms, alarms to events, and slow changes to notices."""
