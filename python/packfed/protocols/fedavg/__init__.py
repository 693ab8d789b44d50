"""`fedavg`: the owners' parts. The aggregator's is `horizontal.serve`, whatever the model.

`network` needs PyTorch, so it is imported only for a job that has one.
"""
