"""Images of more than 8 bits, or with bands that are no colours: reading and showing them."""
