import pickle
import subprocess
import sys
from dataclasses import fields

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from offnormal import InputError, fit, nets
from offnormal.estimators import DMCABiGRUNClassifier, FaultDetector, MAMNetClassifier, NetworkClassifier, detector
from offnormal.nets import resnet

IN_TIME_ORDER = dict.fromkeys(
    ["check_methods_sample_order_invariance", "check_methods_subset_invariance"],
    "A row is judged with the rows before it.",
)


def windows(seed=0, count=96):
    """Readings far from zero, in which the first channel rises or the second falls."""
    labels = np.resize(["normal", "a rise", "fall"], count)
    values = np.random.default_rng(seed).normal(400, 0.1, (count, 3, 12))
    values[labels == "a rise", 0] += 1
    values[labels == "fall", 1] -= 1
    return values, labels


def array(seed, count):
    """Healthy windows, and windows in which one of two sensors is dead."""
    sensor = np.arange(count) % 3
    values = np.random.default_rng(seed).normal(5, 0.05, (count, 2, 8))
    values[sensor[:, None] == [1, 2]] = 0
    return values, np.column_stack([sensor > 0, sensor > 0, sensor])


def test_dmca_bigrun_names_faults_in_plain_windows_and_survives_pickling():
    fitted = DMCABiGRUNClassifier(epochs=10, batch=16).fit(*windows(), validation=windows(2, 30))
    values, labels = windows(1)
    proba = pickle.loads(pickle.dumps(fitted)).predict_proba(values)
    assert fitted.classes_.tolist() == ["a rise", "fall", "normal"]
    assert proba.sum(axis=1) == pytest.approx(1)
    assert (fitted.classes_[proba.argmax(axis=1)] == labels).mean() == fitted.score(values, labels) > 0.95
    assert fitted.network_.inputs.centre.numpy() == pytest.approx(400, abs=0.05)  # of "normal", though it sorts last


@pytest.mark.parametrize("recipe", ["tuned", "printed"])
def test_dmca_bigrun_gives_the_largest_contribution_to_the_channel_that_moved(recipe):
    fitted = DMCABiGRUNClassifier(recipe=recipe, epochs=4, batch=16).fit(*windows())
    values, labels = windows(1)
    shares = fitted.contributions(values)
    assert shares[labels != "normal"].sum(axis=1) == pytest.approx(1)
    assert (shares[labels == "a rise"].argmax(axis=1) == 0).all()
    assert (shares[labels == "fall"].argmax(axis=1) == 1).all()


def test_a_network_without_attention_has_no_contributions():
    with pytest.raises(InputError, match="bcnn has no attention"):
        NetworkClassifier("bcnn", epochs=1).fit(*windows()).contributions(windows()[0])


@parametrize_with_checks(
    [NetworkClassifier("mrcnn", epochs=5, batch=16), FaultDetector()],  # the other classifiers only fix the model
    expected_failed_checks=lambda estimator: IN_TIME_ORDER if isinstance(estimator, FaultDetector) else {},
)
def test_scikit_learn_s_own_checks(estimator, check, monkeypatch):
    def fit_repeated(rows, **settings):
        """The checks give as few as 10 rows, which `fit` rightly refuses."""
        return fit(np.resize(rows, (max(len(rows), 200), rows.shape[1])), **settings)

    monkeypatch.setattr(detector, "fit", fit_repeated)
    check(estimator)


def test_it_is_cross_validated_and_searched():
    small = NetworkClassifier("mrcnn", epochs=5, batch=16)
    assert cross_val_score(small, *windows(), cv=2, scoring="roc_auc_ovr").min() > 0.95
    search = GridSearchCV(small, {"learning_rate": [1e-9, 0.01]}, cv=2, refit=False).fit(*windows())
    assert search.best_params_ == {"learning_rate": 0.01}


@pytest.mark.parametrize("kind", [NetworkClassifier, DMCABiGRUNClassifier, MAMNetClassifier])
def test_every_setting_of_a_recipe_is_a_parameter(kind):
    parameters = clone(kind(recipe="printed", epochs=3)).get_params()
    assert {field.name for field in fields(nets.Recipe)} - set(parameters) == {"window"}  # which X decides
    assert (parameters["recipe"], parameters["epochs"]) == ("printed", 3)


def test_mam_net_gives_all_three_answers_or_one(monkeypatch):
    monkeypatch.setitem(resnet.BLOCKS, 34, (1, 1))
    fitted = MAMNetClassifier(epochs=6, batch=8, bfloat16=False).fit(*array(0, 48))
    values, answers = array(1, 12)
    assert [head.shape for head in fitted.predict_proba(values)] == [(12, 2), (12, 2), (12, 3)]
    assert (fitted.predict(values) == answers).all()
    kinds = np.array(["normal", "dead"])[answers[:, 1]]
    assert MAMNetClassifier(epochs=1).fit(values, kinds).predict_proba(values).shape == (12, 2)


@pytest.mark.parametrize(
    ("estimator", "values", "labels", "message"),
    [
        (NetworkClassifier("nope"), *windows(), "Choose from"),
        (NetworkClassifier(recipe="best"), *windows(), "printed, tuned"),
        (NetworkClassifier(inputs="log"), *windows(), "inputs"),
        (NetworkClassifier(schedule="cosine"), *windows(), "one-cycle"),
        (NetworkClassifier(healthy="fine"), *windows(), "healthy label 'fine'"),
        (NetworkClassifier(), windows()[0][..., None], windows()[1], r"\(samples, channels, time\)"),
        (NetworkClassifier(), *array(0, 6), "one label a window"),
        (NetworkClassifier("shape-net"), *windows(), "three columns"),
        (MAMNetClassifier(), array(0, 6)[0], array(0, 6)[1] * [1, 1, 2], "label 4"),
    ],
)
def test_a_mistake_is_named(estimator, values, labels, message):
    with pytest.raises(InputError, match=message):
        estimator.fit(values, labels)


def test_it_predicts_only_once_fitted_and_only_windows_of_that_shape():
    estimator, (values, labels) = NetworkClassifier("bcnn", epochs=1), windows()
    with pytest.raises(NotFittedError):
        estimator.predict(values)
    with pytest.raises(InputError, match=r"\(samples, 3, 12\)"):
        estimator.fit(values, labels).predict(values[:, :, :2])


def test_the_fault_detector_gives_the_same_scores_for_lists_tables_and_files(tmp_path):
    rng = np.random.default_rng(0)
    rows = 10 + rng.normal(size=(800, 1)) + rng.normal(0, 0.2, (800, 3))
    rows[700:, 0] += 6
    table = pl.DataFrame(rows, schema=["a", "b", "c"])
    table[:600].write_csv(tmp_path / "history.csv")
    table[600:].write_csv(tmp_path / "new.csv")
    from_lists = FaultDetector().fit(rows[:600].tolist())
    scores = from_lists.score_samples(rows[600:].tolist())
    assert (from_lists.predict(rows[600:])[130:] == -1).all() and np.isfinite(scores).all()
    for history in (table[:600], tmp_path / "history.csv"):
        fitted = FaultDetector().fit(history)
        assert (fitted.feature_names_in_.tolist(), fitted.n_features_in_) == (["a", "b", "c"], 3)
        assert fitted.score_samples(tmp_path / "new.csv") == pytest.approx(scores)
        assert fitted.score_samples(table[600:].select("c", "b", "a")) == pytest.approx(scores)
        with pytest.warns(UserWarning, match="feature names"):
            assert fitted.score_samples(rows[600:]) == pytest.approx(scores)
        with pytest.raises(ValueError, match=r"lacks columns.*: a"):
            fitted.predict(table[600:].drop("a"))


def test_the_fault_detector_finds_a_fault_without_pytorch():
    script = """
import sys
import numpy as np
from sklearn.base import clone
from offnormal.estimators import FaultDetector

rng = np.random.default_rng(0)
rows = 10 + rng.normal(size=(1600, 1)) + rng.normal(0, 0.2, (1600, 4))
rows[1400:, 0] += 6
detector = clone(FaultDetector(watch="process")).fit(rows[:1200])
said, margin = detector.predict(rows[1200:]), detector.decision_function(rows[1200:])
assert (said[100:200] == 1).all() and (said[230:] == -1).all()
assert np.median(margin[100:200]) > 0 > np.median(margin[230:])
assert not {"torch", "adamp", "onnx", "matplotlib"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
