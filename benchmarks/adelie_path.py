"""One path by adelie. It needs an older NumPy, so it runs in an environment of its own.

python adelie_path.py IN.npz OUT.npz LIMIT [TOL]

SIGALRM ends it if one path takes more than LIMIT seconds. Its slow import does not count.
"""

import signal
import statistics
import sys
from time import perf_counter

import adelie
import numpy as np

given = np.load(sys.argv[1])
X, Y, lams = np.asfortranarray(given["X"]), np.ascontiguousarray(given["Y"]), given["lams"]
(n, d), m = X.shape, Y.shape[1]
settings = {"tol": float(sys.argv[4]), "max_iters": 10**8} if sys.argv[4:] else {}
times: list[float] = []
while sum(times) < 1:
    signal.setitimer(signal.ITIMER_REAL, float(sys.argv[3]))
    began = perf_counter()
    state = adelie.grpnet(
        X,
        adelie.glm.multigaussian(Y),
        penalty=np.ones(d),
        lmda_path=lams / (n * m),
        intercept=False,
        early_exit=False,
        progress_bar=False,
        **settings,
    )
    times.append(perf_counter() - began)
signal.setitimer(signal.ITIMER_REAL, 0)
np.savez(sys.argv[2], seconds=statistics.median(times), B=state.betas.toarray().reshape(-1, d, m))
