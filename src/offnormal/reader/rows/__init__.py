"""Readings to rows: put in order, resampled, matched to a model, and joined from file to file."""
