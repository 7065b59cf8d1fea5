"""Invertible maps from a user's units to the values of the visible units."""

from gammabm.models.transforms.base import Domain, ModelTransform, Transform
from gammabm.models.transforms.scaling import Scaling
from gammabm.models.transforms.whitening import Whitening

__all__ = ["Domain", "ModelTransform", "Scaling", "Transform", "Whitening"]
