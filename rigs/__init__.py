"""Tools for working on offnormal, which `make` runs. They are not in the wheel."""
