"""`split`: VFL-NN, as in "PackVFL: Efficient HE Packing for Vertical Federated Learning", 5.3.

Only `train` needs PyTorch, so nothing is imported here.
"""
