"""Label noise: the noise model, the posterior over true classes, and the rules that use them."""
