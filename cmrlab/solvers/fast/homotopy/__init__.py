"""The lasso's homotopy, which solves p = 1 exactly."""
