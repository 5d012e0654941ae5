"""A primal–dual interior-point method, for every p."""
