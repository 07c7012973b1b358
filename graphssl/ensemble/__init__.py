"""`auto`: its members, their training, and the weights that mix them."""
