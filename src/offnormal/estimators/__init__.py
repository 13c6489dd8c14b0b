"""scikit-learn estimators. Only fitting a network needs PyTorch."""

from offnormal.estimators.detector import FaultDetector
from offnormal.estimators.networks import DMCABiGRUNClassifier, MAMNetClassifier, NetworkClassifier

__all__ = ["DMCABiGRUNClassifier", "FaultDetector", "MAMNetClassifier", "NetworkClassifier"]
