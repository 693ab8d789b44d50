"""LoPED: exact ridge regression on several owners' rows, between two servers.

It follows "Linear-Regression on Packed Encrypted Data in the Two-Server Model", whose S1 is the
aggregator and S2 the arbiter. Figure 2 is in `owner` and `intake`, and Figure 3 in `learning`.
"""
