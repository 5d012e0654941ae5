"""One file per method, and the one driver that runs them."""
