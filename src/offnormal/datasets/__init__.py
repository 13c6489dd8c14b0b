"""Simulators, public data sets and fault injection."""
