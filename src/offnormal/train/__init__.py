"""Runs to a model."""
