"""The model file, and samples to verdicts and events. Never imports torch."""
