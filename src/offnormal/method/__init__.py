"""How it decides: condition, predict, chart, isolate, name and track. Nothing here imports torch."""
