"""Problems that are made to test solvers on: planted optima, and cases that are hard on purpose."""
