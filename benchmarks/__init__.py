"""Measures packfed beside its peers, and rewrites the figures in docs/performance.md."""
