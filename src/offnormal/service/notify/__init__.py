"""What goes out: announcements of faults and outages, and rows for MQTT."""
