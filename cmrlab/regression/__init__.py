"""scikit-learn estimators: the intercept, the scaling of X and the choice of lam."""
