"""FID and KID between two sets of feature vectors, each (N, D)."""

import numpy as np

_RESAMPLES = 200


def frechet_distance(a: np.ndarray, b: np.ndarray) -> float:
    """FID. The trace of sqrt(Ca Cb) is a sum of singular values, which holds for N below D too."""
    p, q = ((x - x.mean(axis=0)).astype(np.float64) / np.sqrt(len(x) - 1) for x in (a, b))
    shared = np.linalg.svd(p @ q.T, compute_uv=False).sum()
    apart = np.square(a.mean(axis=0, dtype=np.float64) - b.mean(axis=0, dtype=np.float64)).sum()
    return max(0.0, float(apart + np.square(p).sum() + np.square(q).sum() - 2 * shared))


def kernel_distance(a: np.ndarray, b: np.ndarray, rng: np.random.Generator) -> tuple[float, float]:
    """KID, the unbiased MMD^2 under a cubic kernel, and its standard error by half-sampling."""
    both = np.concatenate([a, b]).astype(np.float64)
    gram = (both @ both.T / both.shape[1] + 1) ** 3
    np.fill_diagonal(gram, 0)

    def mmd(first: np.ndarray, second: np.ndarray) -> float:
        within = sum(gram[np.ix_(s, s)].sum() / (len(s) * (len(s) - 1)) for s in (first, second))
        return float(within - 2 * gram[np.ix_(first, second)].mean())

    sets = np.arange(len(a)), len(a) + np.arange(len(b))
    halves = [mmd(*(rng.permutation(s)[: len(s) // 2] for s in sets)) for _ in range(_RESAMPLES)]
    return mmd(*sets), float(np.std(halves))
