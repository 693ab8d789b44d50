"""Homomorphic encryption. `MatVec` is public; the modules here are not."""

from packfed.he.matvec import MatVec

__all__ = ["MatVec"]
