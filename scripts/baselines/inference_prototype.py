"""The first prototype of the pairwise test and the direct network, kept as a baseline for speed.

It was written for this project in NumPy and Numba. Input is [trial, time, neuron], without NaN.
"""

# ruff: noqa: ANN001, ANN201, ANN202, B905, E501, E731, SIM300

import numba as nb
import numpy as np
from numba.extending import intrinsic
from scipy.special import ndtri
from scipy.stats import rankdata

ORDER, SOFT_A, SOFT_B = 12, 0.5, 0.2  # the autoregression, and its ridge over the variance
FLOOR, PRICE, OTHER = 1e-3, 4.0, 9.0  # smallest share that makes a link; prices of terms
STRETCH = 200  # the least length of the stretches within which sources are shifted
SPARE = 4  # room for terms made for one target: products, and its transformed past
jit = nb.njit(cache=True, fastmath=True)


def clip(x):
    low, high = np.quantile(x, [0.01, 0.99], axis=(0, 1))
    width = np.where(high > low, high - low, np.inf)
    return np.clip(x, low - width, high + width)


def time_course(trials, steps):
    """A function that removes the time course from [..., trial, time], and its leverages."""
    if trials > 1:
        remove = lambda w: (w - w.mean(-2, keepdims=True)).reshape(*w.shape[:-2], -1)
        return remove, np.full(trials * steps, 1 / trials)
    knots = [0, *(k for k in 4 * 2 ** np.arange(30) if 1.4 * k < steps - 1), steps - 1]
    hats = np.stack([np.interp(np.arange(steps), knots, e) for e in np.eye(len(knots))], 1)
    q = np.linalg.qr(hats)[0]

    def remove(w):
        flat = w.reshape(-1, steps)
        return (flat - flat @ q @ q.T).reshape(*w.shape[:-2], steps)

    return remove, (q**2).sum(1)


# A: the pairwise test


def levels(x):
    """Levels of the full and of the softened innovations, each [trial, time, neuron]."""
    trials, steps, neurons = x.shape
    p = max(1, min(ORDER, steps // 8))
    w = np.lib.stride_tricks.sliding_window_view(clip(x), p + 1, axis=1).transpose(2, 3, 0, 1)
    size = np.abs(w[:, p]).max((1, 2))[:, None]
    w = time_course(trials, steps - p)[0](np.ascontiguousarray(w))
    gram = w @ w.transpose(0, 2, 1)
    variance = np.trace(gram, axis1=1, axis2=2)[:, None, None] / (p + 1) + 1e-200
    few = np.flatnonzero((np.diff(np.sort(x.reshape(-1, neurons), 0), axis=0) != 0).sum(0) < 4)
    mid = np.median(x, axis=(0, 1))
    resting = np.flatnonzero((x == mid).mean((0, 1)) > 0.5)
    out = []
    for ridge in (1e-9, SOFT_A):
        b = np.linalg.solve(gram[:, :p, :p] + ridge * variance * np.eye(p), gram[:, :p, p:])
        e = np.round((w[:, p] - (b.transpose(0, 2, 1) @ w[:, :p])[:, 0]) / (size + 1e-200), 12)
        low, high = np.quantile(e, [0.25, 0.75], axis=1, keepdims=True)
        v = (e >= low).astype(np.uint8) + (e > high)
        for i in resting:
            v[i] = np.sign(x[:, p:, i] - mid[i]).ravel() + 1
        for i in few:
            v[i] = np.unique(x[:, p:, i], return_inverse=True)[1].ravel()
        out.append(v.T.reshape(trials, steps - p, neurons))
    return out


@intrinsic
def popcount(context, x):
    return nb.int64(nb.uint64), lambda c, builder, s, a: builder.ctpop(a[0])


@jit
def planes(v, order, K):
    out = np.zeros(((len(order) + 63) // 64, v.shape[1] * K), np.uint64)
    for t in range(len(order)):
        bit, row, word = np.uint64(1) << np.uint64(t & 63), v[order[t]], out[t >> 6]
        for i in range(len(row)):
            word[i * K + row[i]] |= bit
    return out


@jit
def information(source, now, past, orders, K, C):
    """I(source; now | past) in bits, as [order of the source's samples, source, target]."""
    (n, N), M = source.shape, now.shape[1]
    target = planes(past * K + now, np.arange(n), K * C)
    f = np.arange(n + 1) * np.log2(np.maximum(np.arange(n + 1), 1))
    total, count = np.zeros(M * K * C, np.int64), np.zeros(M * K * C, np.int64)
    for word in target:
        for j in range(len(word)):
            total[j] += popcount(word[j])
    base = f[total.reshape(-1, K).sum(1)].reshape(M, C).sum(1) - f[total].reshape(M, -1).sum(1)
    out, rest = np.zeros((len(orders), N, M)), total.copy()
    for o in range(len(orders)):
        moved = planes(source, orders[o], K)
        for i in range(N):
            for j in range(len(rest)):
                rest[j] = total[j]
            for a in range(K):
                for j in range(len(rest)):
                    count[j] = 0 if a < K - 1 else rest[j]
                if a < K - 1:
                    for w in range(len(target)):
                        bits, word = moved[w, i * K + a], target[w]
                        for j in range(len(word)):
                            count[j] += popcount(bits & word[j])
                    for j in range(len(rest)):
                        rest[j] -= count[j]
                j = 0
                for m in range(M):
                    value = 0.0
                    for _ in range(C):
                        s = 0
                        for _ in range(K):
                            s += count[j]
                            value += f[count[j]]
                            j += 1
                        value -= f[s]
                    out[o, i, m] += value
    return np.maximum(out + base, 0.0) / n


def test(source, now, past, candidates, rng, alpha, surrogates):
    trials, steps, _ = source.shape
    t, r = np.arange(steps), np.arange(trials)
    if trials >= 8:
        moved = rng.permuted(np.tile(r, (surrogates, 1)), axis=1)[..., None] * steps + t
    else:
        edges = np.linspace(0, steps, max(1, steps // STRETCH) + 1).astype(int)
        which = np.searchsorted(edges, t, "right") - 1
        begin, length = edges[which], np.diff(edges)[which]
        shifts = rng.permutation(np.arange(1, length.min()))[:surrogates]
        moved = r[:, None] * steps + (begin + (t - begin + shifts[:, None]) % length)[:, None]
    orders = np.vstack([np.arange(trials * steps), moved.reshape(len(moved), -1)])
    flat = [np.ascontiguousarray(a.reshape(trials * steps, -1)) for a in (source, now, past)]
    K = int(max(source.max(), now.max(), past.max())) + 1
    root = np.sqrt(information(*flat, orders, K, int(past.max()) + 1)[:, candidates])
    spread = root.std(0)  # over the surrogates and the data together
    z = (root - root.mean(0)) / np.where(spread > 1e-6, spread, np.inf)
    top = np.sort(z.max(1))
    link, score = np.zeros(candidates.shape, bool), np.zeros(candidates.shape)
    link[candidates] = len(top) - np.searchsorted(top, z[0] - 1e-9) <= alpha * len(top)
    score[candidates] = z[0]
    return link, score


def pairwise(x, inputs=None, lag=1, input_lag=None, alpha=0.05, surrogates=199, seed=0):
    """The MI network, the TE network and TE's standardised scores, each [source, target]."""
    x = x[sorted(range(len(x)), key=lambda r: np.sort(x[r], axis=1).tobytes())]
    N, rng = x.shape[2], np.random.default_rng(seed)
    inputs = np.zeros(N, bool) if inputs is None else inputs
    full, soft = levels(x)
    others, steps = ~np.eye(N, dtype=bool), full.shape[1]
    pairs = np.triu(others) & ~np.outer(inputs, inputs)
    mi = test(soft, soft, 0 * soft, pairs, rng, alpha, surrogates)[0]
    early = lag if input_lag is None else input_lag
    source = np.where(inputs, soft[:, lag - early : steps - early], soft[:, : steps - lag])
    te, score, to = np.zeros((N, N), bool), np.zeros((N, N)), ~inputs
    now, past = full[:, lag:, to], full[:, lag - 1 : -1, to]
    te[:, to], score[:, to] = test(source, now, past, others[:, to], rng, alpha, surrogates)
    return mi | mi.T, te, score


# B: the direct network


@jit
def evidence(gain, unexplained, left):
    return left * np.log1p(gain / unexplained)  # about chi-square, with one degree of freedom


@jit
def grow(G, c, S, k, price, df, floor, Q):
    """Add terms to S[:k] while they pay. Terms and target have unit length."""
    P, c, d = len(c), c.copy(), np.diag(G)[: len(c)].copy()
    rss, left, m, i = 1.0, df - 1, 0, 0
    while m < len(Q):
        j, best = -1, 0.0
        if i < k:
            j, i = S[i], i + 1
        elif left >= 5:
            for a in range(P):
                if d[a] > 1e-6 and c[a] ** 2 * (left + price[a]) > price[a] * d[a] * (rss + floor):
                    gain = c[a] ** 2 / d[a]
                    net = evidence(gain, max(rss - gain, 0.0) + floor, left) - price[a]
                    if net > best:
                        j, best = a, net
        if j < 0:
            break
        if d[j] <= 1e-6:
            continue
        q, row = Q[m], G[j]
        for b in range(P):
            q[b] = row[b]
        for a in range(m):
            f, earlier = Q[a, j], Q[a]
            for b in range(P):
                q[b] -= f * earlier[b]
        scale = 1 / np.sqrt(d[j])
        u = c[j] * scale
        for b in range(P):
            q[b] *= scale
            d[b] -= q[b] ** 2
            c[b] -= u * q[b]
        S[m], d[j], m, rss, left = j, 0.0, m + 1, rss - u * u, left - 1 - price[j]
    return m, max(rss, 0.0), c, d


@jit
def inverse(G, S):
    g = 1e-10 * np.eye(len(S))
    for a in range(len(S)):
        for b in range(len(S)):
            g[a, b] += G[S[a], S[b]]
    return np.linalg.inv(g)


@jit
def prune(G, c, S, k, price, df, floor):
    """Drop terms from S[:k] that no longer pay."""
    V, kept = inverse(G, S[:k]), np.ones(k, np.bool_)
    b = V @ c[S[:k]]
    rss, m = max(1 - b @ c[S[:k]], 0.0), k
    while True:
        j, worst = -1, 0.0
        for a in range(k):
            if kept[a]:
                net = evidence(b[a] ** 2 / V[a, a], rss + floor, df - m) - price[S[a]]
                if net < worst:
                    j, worst = a, net
        if j < 0:
            S[:m] = S[:k][kept]
            return m
        v = V[j].copy()
        rss, kept[j], m = rss + b[j] ** 2 / v[j], False, m - 1
        b -= v * (b[j] / v[j])
        for a in range(k):
            for e in range(k):
                V[a, e] -= v[a] / v[j] * v[e]


@jit
def soften(f, steps):
    p = max(1, min(ORDER, steps // 8))
    w = np.zeros((p + 1, len(f)))
    for lag in range(p + 1):
        for start in range(0, len(f), steps):
            for t in range(start + p, start + steps):
                w[lag, t] = f[t - lag]
    g = w @ w.T
    b = np.linalg.solve(g[1:, 1:] + np.eye(p) * (SOFT_B * g[0, 0] + 1e-200), g[0, 1:].copy())
    return w[0] - b @ w[1:]


@jit
def put(X, G, c, y, j, P, term):
    X[j] = term / (np.sqrt(term @ term) + 1e-200)
    G[j, :P] = X[:P] @ X[j]
    G[:P, j], c[j] = G[j, :P], X[j] @ y


@jit
def fit(X, G, first, Y, before, raw, start, prices, me, df, leverage, steps, cut):
    """Each source's score and strongest term for one target, whose transforms span the rows of Y."""
    N, base, n = len(first), len(prices), X.shape[1]
    P, price, c = base + 1, np.full(len(X), np.inf), np.zeros(len(X))
    owner = np.stack((np.arange(len(X)) % N, np.full(len(X), -1)), 1)
    price[:base], c[:base], y = prices, start, Y[0].copy()
    price[me], owner[base, 0], G[base, :], G[:, base], X[base] = 0.0, me, 0.0, 0.0, 0.0
    price[base:] = 1e9
    Q = np.empty((int(min(df / 2, 100)), len(X)))
    S = np.full(len(Q) + 1, me)
    k, rss, _, _ = grow(G, c[:P], S, 1, np.where(owner[:, 0] == me, price, 1e9), df, 1e-12, Q)
    floor = FLOOR * max(rss, 1e-9) * df / cut
    k, _, _, _ = grow(G, c[:P], S, k, np.where(price <= PRICE, price, 1e9), df, floor, Q)
    for turn in range(4):
        if k == 0:
            break
        changed = turn == 0
        if len(Y) > 1:  # normal scores, raw values, or the best mixture of the transforms
            B = X[S[:k]] @ Y.T
            V = inverse(G, S[:k])
            M = B.T @ V @ B
            Z = before - (before @ X[S[:k]].T) @ V @ X[S[:k]]
            D = Z @ Y.T
            with_past = M + D.T @ np.linalg.solve(Z @ Z.T + 1e-8 * np.eye(len(Z)), D)
            u = raw if raw @ M @ raw > M[0, 0] else np.eye(len(Y))[0]
            share, mixtures = np.linalg.eigh(with_past)
            fair = (df - k) / max(df - k - 3 * len(Y), 1e-9)
            mixed = (1 - share[-1]) * fair < 0.7 * (1 - u @ M @ u) and abs(mixtures[0, -1]) > 0.5
            if mixed:
                u = mixtures[:, -1].copy()
            if abs(u @ Y @ y) < 1 - 1e-7:
                y, changed = u @ Y, True
                c[:P] = X[:P] @ y
                if mixed:
                    put(X, G, c, y, base, P, u @ before)
                    price[base] = PRICE
        grown = grow(G, c[:P], S, k, price, df, floor, Q)[0]
        pruned = prune(G, c, S, grown, price, df, floor) if grown else 0
        changed, k = changed or not k == grown == pruned, pruned
        if k and P < len(X) and (turn == 0 or P > base + 1):  # offer the best product of two
            r = y - inverse(G, S[:k]) @ c[S[:k]] @ X[S[:k]]
            match = np.abs(np.triu((first * r.astype(np.float32)) @ first.T, 1))
            a, b = divmod(np.argmax(match), N)
            if match[a, b] ** 2 * n * df / (r @ r + floor) > OTHER + 2 * np.log(N):
                put(X, G, c, y, P, P + 1, X[a] * X[b] - X[a] @ X[b] / n)
                price[P], owner[P, 0], owner[P, 1] = OTHER + 2 * np.log(N), a, b
                P, changed = P + 1, True
        if not changed:
            break
    k, rss, rest, d = grow(G, c[:P], S, k, price, df, floor, Q)
    score, term, S = np.zeros(N), np.full(N, -1), S[:k]
    if k == 0:
        return score, term
    Xs, V, paid = X[S], inverse(G, S), price[S]
    b, H = V @ c[S], V @ Xs
    r, strength = y - b @ Xs, b * b / np.diag(V)
    charge = paid * ((df - k) * np.log1p(strength / (rss + floor)) < paid + cut)  # weak terms
    jack = r / np.maximum(1 - leverage - (H * Xs).sum(0), 0.02) * np.sqrt(1 - leverage)
    for s in range(N):
        g = np.flatnonzero((owner[:, 0][S] == s) | (owner[:, 1][S] == s))
        left = max(df - k - charge.sum() + charge[g].sum(), 3.0)
        if len(g) == 0 and d[s] > 1e-6:  # not chosen: a score for ranking only
            gain = rest[s] ** 2 / d[s]
            score[s] = min(evidence(gain, max(rss - gain, 0.0) + floor, left), cut)
        elif len(g) and s != me:
            own = np.linalg.inv(V[g][:, g]) @ H[g]  # its terms, less what the others explain
            e = soften(b[g] @ Xs[g], steps)
            slope = H @ e
            e = e - slope @ Xs + slope[g] @ own
            e /= np.sqrt(e @ e) + 1e-200
            robust = np.sum((e * jack) ** 2) * (df - k)
            unexplained = max(rss, robust) + floor * left / df
            gain = max(e @ (b[g] @ own + r), 0.0) ** 2
            score[s] = evidence(gain, unexplained, left) - paid[g].sum() + PRICE
            term[s] = S[g[np.argmax(strength[g])]]
    return score, term


@jit
def orthonormal(F, before, size):
    """Gram-Schmidt on the rows of F, with the same operations on the rows of `before`."""
    m = 0
    for a in range(len(F)):
        f, g = F[a].copy(), before[a].copy()
        for b in range(m):
            slope = f @ F[b]
            f -= slope * F[b]
            g -= slope * before[b]
        length = np.sqrt(f @ f)
        if length > 1e-6 * size[a]:
            F[m], before[m], m = f / length, g / length, m + 1
    return F[:m], before[:m]


def direct(x, inputs=None, input_lag=1, max_lag=5, alpha=0.05):
    """The links, their scores and their delays, each [source, target]."""
    trials, steps, N = x.shape
    inputs = np.zeros(N, bool) if inputs is None else inputs
    L = max(1, min(max_lag, steps // 8))
    n, P, targets = trials * (steps - L), 3 * L * N, np.flatnonzero(~inputs)
    remove, leverage = time_course(trials, steps - L)
    df = n - leverage.sum()
    value = clip(x).transpose(2, 0, 1).copy()
    value -= value.mean((1, 2), keepdims=True)
    ranks = rankdata(x.reshape(-1, N).T, axis=1).reshape(value.shape)
    normal = ndtri((ranks - 0.5) / (trials * steps))
    basis = np.stack([value, normal, value**2])
    shortest = np.where(inputs, input_lag, 1)  # 0 or 1
    basis[:, shortest == 0] = np.roll(basis[:, shortest == 0], -1, axis=-1)
    terms = np.stack([basis[..., L - lag : steps - lag] for lag in range(1, L + 1)])
    size = np.tile(np.sqrt((basis**2).sum((2, 3))).ravel(), L)
    X = np.zeros((P + SPARE, n))
    X[:P] = remove(terms).reshape(P, n)
    length = np.sqrt(np.einsum("ij,ij->i", X[:P], X[:P]))
    X[:P] /= np.where(length > 1e-7 * size, length, np.inf)[:, None]
    G, first = X @ X.T, X[:N].astype(np.float32)
    prices = np.where(np.arange(P) < N, PRICE, OTHER)
    lags = np.r_[np.repeat(np.arange(L), 3 * N), np.zeros(SPARE, int)]
    candidates = ~np.eye(N, dtype=bool) & ~inputs
    cut = ndtri(alpha / (2.5 * candidates.sum()) / 2) ** 2
    y = value[targets]
    unit = y - y.min((1, 2), keepdims=True)
    unit /= np.maximum(unit.max((1, 2), keepdims=True), 1e-200)
    logs = [np.log(side + margin) for margin in (1e-4, 1e-2, 0.2) for side in (unit, 1 - unit)]
    family = np.stack([normal[targets], y, *logs], 1)
    size = np.sqrt((family**2).sum((2, 3)))
    now, before = remove(family[..., L:]), remove(family[..., L - 1 : -1])
    raw = now[:, 1] / (np.linalg.norm(now[:, 1], axis=1, keepdims=True) + 1e-200)
    spans = [orthonormal(*rows) for rows in zip(now, before, size)]
    start = np.ascontiguousarray(now[:, 0]) @ X[:P].T
    score, delay = np.zeros((N, N)), np.zeros((N, N), int)
    for i, (j, (Y, past)) in enumerate(zip(targets, spans)):
        if len(Y):
            score[:, j], term = fit(
                X, G, first, Y, past, Y @ raw[i], start[i], prices, j, df, leverage, steps - L, cut
            )
            delay[:, j] = lags[term] + shortest
    link = (score > cut) & candidates
    return link, score, delay * link
