"""How it decides: predict, measure, calibrate, classify, decide and track. Nothing here imports torch."""
