"""Homomorphic encryption. `MatVec` and `Sum` are public; the modules here are not."""

from packfed.he.matvec import MatVec
from packfed.he.sums.plan import Sum

__all__ = ["MatVec", "Sum"]
