"""Times: how they are spelled, which columns hold them, and on which clock."""
