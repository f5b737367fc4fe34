"""CN101763404 transcribed formula by formula, sharing no code with clustlib."""

import numpy as np


def distances(x, centres):
    return np.linalg.norm(x[:, None] - centres[None], axis=2)


def seeds(x, count, alpha):
    pairs = distances(x, x)
    radius = alpha * 0.5 * np.sqrt((pairs**2).mean())
    density = (1 / (1 + pairs**2 / radius**2)).sum(axis=1)
    chosen = []
    for _ in range(count):
        chosen.append(density.argmax())
        density = density - density[chosen[-1]] / (1 + pairs[chosen[-1]] ** 2 / radius**2)
    return x[chosen]


def memberships(x, centres, m):
    d = np.maximum(distances(x, centres), 1e-10)
    return 1 / ((d[:, :, None] / d[:, None, :]) ** (2 / (m - 1))).sum(axis=2)


def fit(x, centres, m=1.9, lam=0.8, epsilon=0.01):
    while True:
        u = memberships(x, centres, m)
        weights = (lam * u + (1 - lam) * u**2) ** m
        moved = weights.T @ x / weights.sum(axis=0)[:, None]
        if np.linalg.norm(moved - centres, axis=1).max() < epsilon:
            return moved
        centres = moved


def entropy(u):
    return -(u * np.log2(u) + (1 - u) * np.log2(1 - u)).sum() / len(u)


def search(x, m=1.9, alpha=0.9):
    """The centres of the count before H first rises."""
    last, last_entropy = None, np.inf
    for count in range(2, len(x)):
        centres = fit(x, seeds(x, count, alpha), m)
        if (h := entropy(memberships(x, centres, m))) > last_entropy:
            break
        last, last_entropy = centres, h
    return last
