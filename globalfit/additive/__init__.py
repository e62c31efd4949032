"""A user's signals, added together, in noise whose spectrum is fitted with them."""

from globalfit.additive.model import AdditiveModel

__all__ = ["AdditiveModel"]
