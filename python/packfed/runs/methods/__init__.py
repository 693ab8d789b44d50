"""Each protocol's `Method`: from a party's table to its model, and from that to scores."""
