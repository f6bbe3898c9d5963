"""Put the rows of kernel_details together, from a stream of narrow rows that is in time order."""
