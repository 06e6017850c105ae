"""Everything that fits weights: linear probes, whole networks and the DCGAN."""
