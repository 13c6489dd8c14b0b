"""One asset's life: samples and files in; rows, events and their ends out. `life.py` is the place to start.

Only newer readings of the same asset, or a person's act on that very event, can end an alarm: see `alarms.py`.
"""
