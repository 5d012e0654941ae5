"""The solvers, and the one driver that runs them."""
