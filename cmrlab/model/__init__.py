"""The problem and its certificate.

To follow a solve, read these in turn:

    problem.py, as far as `with_lam`   the data, and the members that a solver uses
    terms/term.py, its first class     the value, prox, gauge and conjugate of a loss or penalty
    ../solvers/solve.py                the entry
    ../solvers/paper/admm.py           the iteration
    ../solvers/driver.py               the loop, which certifies the iterates
    ../solvers/stopping.py, its rule   when the gap is small enough
    duality.py                         the two bounds
    points.py, certificate.py          those bounds at a given B and U, and their gap

Wherever they speak of a margin or of extended precision, you may read on as if arithmetic were
exact, and the margin were 0. The error analysis behind it is all in rounding.py.
"""
