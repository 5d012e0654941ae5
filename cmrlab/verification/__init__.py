"""Judging answers and solvers: ours, the conic solvers', and anyone's."""
