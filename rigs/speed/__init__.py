"""The speed of each command and public function, as ratios of things that are timed in turn."""
