"""Learn: a history to a model, and a model to one that accepts further rows as healthy."""
