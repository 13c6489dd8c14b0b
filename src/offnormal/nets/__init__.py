"""Architectures, one a file. A module registers its entries when it is imported here."""

from importlib.util import find_spec

from offnormal.core.errors import InputError

if not all(map(find_spec, ("torch", "adamp", "matplotlib", "onnxscript"))):
    raise InputError('Networks need PyTorch and its companions. In the clone of offnormal, run: pip install ".[nets]"')

from offnormal.nets import (  # noqa: F401
    bcnn,
    cnn,
    cnn_gru,
    densenet,
    dmca_bigrun,
    inception,
    lenet,
    mam_net,
    mfsmtp,
    mlp,
    mrcnn,
    mtl_cnn,
    repvgg,
    shape_net,
)
from offnormal.nets.registry import HEADS, REGISTRY, Departure, Entry, Recipe, count_parameters, create, entry, register

__all__ = ["HEADS", "REGISTRY", "Departure", "Entry", "Recipe", "count_parameters", "create", "entry", "register"]
