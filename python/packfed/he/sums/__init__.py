"""Sums of many owners' values, added by an aggregator that cannot read them.

keys      what the owners share
parts     runs of integers, cut into messages, on RLWE or on Paillier
layout    lists of arrays as such runs
plan      `Sum`, the public face of all three
"""
