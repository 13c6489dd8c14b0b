"""Architectures, one a file. A module registers its entries when it is imported here."""

from offnormal.nets import (  # noqa: F401
    dmca_bigrun,
    mam_net,
)
from offnormal.nets.registry import HEADS, REGISTRY, Departure, Entry, Recipe, count_parameters, create, entry, register

__all__ = ["HEADS", "REGISTRY", "Departure", "Entry", "Recipe", "count_parameters", "create", "entry", "register"]
