"""Where the partition and estimate stages are joined: from a table of casts to a product in memory."""
