"""Ordered dictionaries."""

from collections import OrderedDict
from collections import defaultdict as DefaultOrderedDict

__all__ = ["DefaultOrderedDict", "OrderedDict"]
