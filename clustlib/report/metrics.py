"""Agreement with true labels, from counts rather than rows, so that any size of run fits the driver."""

import numpy as np

from clustlib.kernels.arrays import Array


def cluster_metrics(labels: Array, clusters: Array, counts: Array) -> dict[str, float]:
    """From each (label, cluster) pair's row count. Accuracy is under the best one-to-one pairing."""
    from scipy.optimize import linear_sum_assignment
    from scipy.special import comb, entr

    rows, indices = (np.unique(values, return_inverse=True)[1] for values in (labels, clusters))
    table = np.zeros((rows.max() + 1, indices.max() + 1))
    np.add.at(table, (rows, indices), counts)
    total, margins = table.sum(), (table.sum(axis=1), table.sum(axis=0))

    entropies = sum(entr(margin / total).sum() for margin in margins)
    information = entropies - entr(table / total).sum()
    together, (in_labels, in_clusters) = comb(table, 2).sum(), (comb(margin, 2).sum() for margin in margins)
    expected = in_labels * in_clusters / max(1, comb(total, 2))
    most = (in_labels + in_clusters) / 2
    return {
        "nmi": float(max(0, 2 * information / entropies)) if entropies else 1.0,
        "ari": float((together - expected) / (most - expected)) if most > expected else 1.0,
        "accuracy": float(table[linear_sum_assignment(-table)].sum() / total),
    }


def anomaly_metrics(truth: Array, scores: Array, flags: Array, counts: Array) -> dict[str, float]:
    from sklearn import metrics

    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        truth, flags, average="binary", sample_weight=counts, zero_division=0
    )
    return {
        "roc_auc": float(metrics.roc_auc_score(truth, scores, sample_weight=counts)),
        "average_precision": float(metrics.average_precision_score(truth, scores, sample_weight=counts)),
        "f1": float(f1),
        "precision": float(precision),
        "recall": float(recall),
    }
