"""Everything that needs torch: backbones, features, heads and whole networks."""
