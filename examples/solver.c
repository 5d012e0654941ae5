/* A solver for calibrated multivariate regression with p = 1 or 2, for small problems.
 *
 *     cc -O2 -o solver examples/solver.c -lm
 *     cmrlab verify --p 1,2 -- ./solver
 *
 * With X/lam for X and Y/scale for Y, the objective has no units and is a plain sum of Euclidean
 * norms: of each residual, and of each row of B (p = 2) or each entry (p = 1). Replace each
 * norm r by
 *
 *     f(r) = s - eps log(eps + s),   s = sqrt(eps^2 + r^2),
 *
 * which is what remains of the barrier of the cone r <= t once t is minimised out. As f/eps is
 * self-concordant, damped Newton steps need no line search, and the minimiser is within 2 eps per
 * norm of the true minimum. So follow it as eps falls.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define FOR(i, count) for (int i = 0; i < (count); i++)
#define TOL 1e-7

static int n, d, m, N, group; /* N = d m unknowns, penalised in groups of m or 1 */
static double *X, *Y, *B;     /* all by rows */
static double *XtX, *r, *Xtr, *g, *H, *step;

static void fail(const char *message) {
    fprintf(stderr, "solver: %s\n", message);
    exit(1);
}

static double *zeros(size_t count) {
    double *v = calloc(count, sizeof *v);
    if (!v) fail("out of memory");
    return v;
}

static double dot(const double *u, const double *v, int count) {
    double sum = 0;
    FOR(i, count) sum += u[i] * v[i];
    return sum;
}

/* Set the gradient g and Hessian H of the smoothed objective, and return the true objective.
 * For f(|v|), they are a v and a I - c v v', with a = 1/(eps + s) and c = a^2/s. */
static double differentiate(double eps) {
    double objective = 0;
    FOR(i, N) g[i] = 0;
    FOR(i, N * N) H[i] = 0;
    FOR(k, m) {
        FOR(i, n) {
            r[i] = Y[i * m + k];
            FOR(j, d) r[i] -= X[i * d + j] * B[j * m + k];
        }
        FOR(j, d) {
            Xtr[j] = 0;
            FOR(i, n) Xtr[j] += X[i * d + j] * r[i];
        }
        double norm = sqrt(dot(r, r, n)), s = hypot(eps, norm), a = 1 / (eps + s), c = a * a / s;
        objective += norm;
        FOR(j, d) {
            g[j * m + k] -= a * Xtr[j];
            FOR(l, d) H[(j * m + k) * N + l * m + k] += a * XtX[j * d + l] - c * Xtr[j] * Xtr[l];
        }
    }
    for (int at = 0; at < N; at += group) {
        double *b = B + at, norm = sqrt(dot(b, b, group));
        double s = hypot(eps, norm), a = 1 / (eps + s), c = a * a / s;
        objective += norm;
        FOR(k, group) {
            g[at + k] += a * b[k];
            FOR(l, group) H[(at + k) * N + at + l] += a * (k == l) - c * b[k] * b[l];
        }
    }
    return objective;
}

/* Solve H step = g by Cholesky, in place. A pivot that is lost in rounding is made infinite,
 * which leaves that direction out of the step. */
static void solve_for_step(void) {
    FOR(i, N) {
        double *row = H + i * N;
        FOR(j, i) row[j] = (row[j] - dot(row, H + j * N, j)) / H[j * N + j];
        double pivot = row[i] - dot(row, row, i);
        row[i] = pivot > 1e-15 * fabs(row[i]) ? sqrt(pivot) : INFINITY;
        step[i] = (g[i] - dot(row, step, i)) / row[i];
    }
    for (int i = N - 1; i >= 0; i--) {
        step[i] /= H[i * N + i];
        FOR(j, i) step[j] -= H[i * N + j] * step[i];
    }
}

static void minimise(void) {
    XtX = zeros(d * d), r = zeros(n), Xtr = zeros(d);
    g = zeros(N), H = zeros(N * N), step = zeros(N);
    FOR(i, n) FOR(j, d) FOR(l, d) XtX[j * d + l] += X[i * d + j] * X[i * d + l];
    for (double eps = 1, objective = 0;; eps /= 4) {
        FOR(iteration, 200) {
            objective = differentiate(eps);
            solve_for_step();
            double decrement = sqrt(fabs(dot(g, step, N)) / eps);
            FOR(i, N) B[i] -= step[i] / (1 + decrement);
            if (decrement < 0.1) break;
        }
        if (!(2 * eps * (m + N / group) > TOL * objective)) return; /* NaN ends it too */
    }
}

static double next_number(FILE *file) {
    double value;
    if (fscanf(file, "%lf", &value) != 1) fail("PROBLEM ends early or holds a word");
    return value;
}

int main(int argc, char **argv) {
    if (argc != 3) fail("usage: solver PROBLEM ANSWER");
    FILE *in = fopen(argv[1], "r");
    double lam, p;
    if (!in || fscanf(in, "%d %d %d %lf %lf", &n, &d, &m, &lam, &p) != 5)
        fail("cannot read PROBLEM");
    if (p != 1 && p != 2) fail("p must be 1 or 2");
    if (n < 1 || d < 1 || m < 1 || n > 100000 || d > 2000 / m) fail("the sizes are out of range");
    N = d * m, group = p == 1 ? 1 : m;
    X = zeros(n * d), Y = zeros(n * m), B = zeros(N);
    FOR(i, n * d) X[i] = next_number(in) / lam;
    FOR(i, n * m) Y[i] = next_number(in);

    double scale = sqrt(dot(Y, Y, n * m));
    if (scale > 0) { /* otherwise B = 0 */
        FOR(i, n * m) Y[i] /= scale;
        minimise();
    }

    FILE *out = fopen(argv[2], "w");
    if (!out) fail("cannot write ANSWER");
    FOR(i, N) fprintf(out, "%.17g%c", B[i] * scale / lam, (i + 1) % m ? ' ' : '\n');
    return fclose(out) != 0;
}
