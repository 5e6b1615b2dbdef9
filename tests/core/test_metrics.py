"""Every metric, against scikit-learn's."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics as peer

import core

SEEDS = st.integers(0, 2**32)
pytestmark = pytest.mark.filterwarnings("ignore:y_pred contains classes not in y_true")


def answered(seed, classes, weighted):
    """Uneven classes, each present, and probabilities with many ties."""
    rng = np.random.default_rng(seed)
    rows = rng.integers(classes, 200)
    actual = rng.choice(classes, rows, p=rng.dirichlet(np.ones(classes)))
    actual[:classes] = np.arange(classes)
    odds = rng.integers(1, 6, (rows, classes)) + rng.integers(4) * np.eye(classes)[actual]
    probabilities = odds / odds.sum(axis=1, keepdims=True)
    weights = rng.exponential(size=rows) if weighted else None
    return probabilities, actual, weights


def by_peer(actual, predicted, weights, classes):
    columns = peer.precision_recall_fscore_support(
        actual,
        predicted,
        labels=range(classes),
        average=None,
        sample_weight=weights,
        zero_division=np.nan,
    )
    rows = np.where(np.isnan(columns), None, columns).T
    return [dict(zip(("precision", "recall", "f1"), row, strict=False)) for row in rows]


@settings(max_examples=20)
@given(SEEDS, st.booleans(), st.sampled_from([0, 1]), st.sampled_from([None, 0, 0.25, 0.5, 1]))
def test_two_classes(seed, weighted, positive, threshold):
    probabilities, actual, weights = answered(seed, 2, weighted)
    metrics = core.measure(
        probabilities, core.Target(actual, 2, weights, positive=positive, threshold=threshold)
    )
    scores, cases = probabilities[:, positive], actual == positive
    predicted = (
        probabilities.argmax(axis=1) if threshold is None else (scores >= threshold) == positive
    )
    expected = by_peer(actual, predicted, weights, 2)[positive] | {
        "accuracy": peer.accuracy_score(actual, predicted, sample_weight=weights),
        "log_loss": peer.log_loss(actual, probabilities, sample_weight=weights),
        "auc": peer.roc_auc_score(cases, scores, sample_weight=weights),
        "average_precision": peer.average_precision_score(cases, scores, sample_weight=weights),
    }
    assert {key: metrics[key] for key in expected} == pytest.approx(expected)
    assert metrics["confusion_matrix"] == peer.confusion_matrix(actual, predicted).tolist()

    precision, recall, cuts = peer.precision_recall_curve(cases, scores, sample_weight=weights)
    for cut in metrics["thresholds"]:
        at, flagged = cuts.searchsorted(cut["threshold"]), scores >= cut["threshold"]
        assert (cut["precision"], cut["recall"], cut["flagged"]) == pytest.approx(
            (precision[at] if flagged.any() else None, recall[at], np.average(flagged, 0, weights))
        )


@settings(max_examples=15)
@given(SEEDS, st.booleans(), st.integers(3, 6))
def test_many_classes(seed, weighted, classes):
    probabilities, actual, weights = answered(seed, classes, weighted)
    metrics = core.measure(probabilities, core.Target(actual, classes, weights))
    predicted = probabilities.argmax(axis=1)
    assert metrics.pop("confusion_matrix") == peer.confusion_matrix(actual, predicted).tolist()
    expected = by_peer(actual, predicted, weights, classes)
    assert metrics.pop("per_class") == [pytest.approx(scores) for scores in expected]
    weighed = {"sample_weight": weights}
    assert metrics == pytest.approx(
        {
            "accuracy": peer.accuracy_score(actual, predicted, **weighed),
            "log_loss": peer.log_loss(actual, probabilities, **weighed),
            "auc": peer.roc_auc_score(actual, probabilities, multi_class="ovr", **weighed),
            "f1": peer.f1_score(actual, predicted, average="macro", **weighed),
        }
    )


@settings(max_examples=20)
@given(SEEDS, st.booleans(), st.sampled_from([1e-9, 1, 1e12]))
def test_numbers(seed, weighted, unit):
    rng = np.random.default_rng(seed)
    actual, predicted, weights = rng.exponential(unit, (3, rng.integers(2, 200)))
    weighed = {"sample_weight": weights if weighted else None}
    target = core.Target(actual, weights=weighed["sample_weight"])
    expected = {
        "rmse": peer.root_mean_squared_error(actual, predicted, **weighed),
        "mae": peer.mean_absolute_error(actual, predicted, **weighed),
        "r2": peer.r2_score(actual, predicted, **weighed),
    }
    metrics = core.measure(predicted, target)
    assert metrics == pytest.approx(expected, abs=0, rel=1e-9)


def test_what_needs_a_case_is_undefined_without_one():
    probabilities, actual, _ = answered(0, 2, False)
    metrics = core.measure(probabilities, core.Target(0 * actual, 2))
    assert [metrics[key] for key in ("auc", "average_precision", "recall")] == [None] * 3


def test_the_cuts_tell_apart_the_cases_of_a_class_that_is_never_likely():
    rng = np.random.default_rng(0)
    risk = rng.uniform(0, 0.008, 50_000)
    probabilities = np.column_stack([1 - risk, risk])
    cuts = core.measure(probabilities, core.Target(rng.binomial(1, risk), 2))["thresholds"]
    recalls = [1] + [cut["recall"] for cut in cuts]
    assert len(cuts) <= 25
    assert -0.15 < np.diff(recalls).min() <= np.diff(recalls).max() <= 0


def test_a_perfect_ranking_scores_no_more_than_one():
    for rows in range(4, 60):
        scores = np.linspace(0, 1, rows)
        target = core.Target((scores > 0.7).astype(int), 2, None, positive=1)
        metrics = core.measure(np.column_stack([1 - scores, scores]), target)
        assert 1 - 1e-12 < metrics["auc"] <= 1
        assert 1 - 1e-12 < metrics["average_precision"] <= 1
