import pytest

from gradsift.errors import InputError
from gradsift.grid import Grid
from gradsift.scheduling.deployment import Deployment
from gradsift.settings import read_keys, validate
from support import ROOT

VALUES = {
    "out": "out",
    "datasets": {"a": {"data.source": "a.jsonl", "data.test": "b.jsonl"}},
    "attacks": ["cba"],
    "defences": ["sift"],
}


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("configs/demo-grid", 4),
        ("configs/graceful-7b", 84),
        ("configs/graceful-ablations", 17),
        ("benchmarks/identification", 27),
        ("configs/attdef", 32),
        ("benchmarks/defences", 8),
        ("benchmarks/classifiers", 18),
    ],
)
def test_each_shipped_grid_has_its_cells(name, cells):
    assert len(validate(Grid, read_keys(ROOT / f"{name}.yaml"), name).cells()) == cells


def test_a_deployment_takes_the_text_of_the_7b_grid_and_trains_each_model_once():
    values = {"comparisons": {"paper": (ROOT / "configs/graceful-7b.yaml").read_text()}}
    families = validate(Deployment, values, "values").comparisons["paper"].families()
    assert len(families) == 72
    assert [cell.defence for cell in families[0]] == ["none", "cleangen"]


def test_later_axes_override_single_keys_of_earlier_ones():
    keys = {"base": {"train": {"epochs": 2, "rank": 2}}, "defences": {"dece": {"train": {"rank": 8}}}}
    (cell,) = validate(Grid, VALUES | keys, "grid").cells()
    assert (cell.config.train.epochs, cell.config.train.rank, cell.config.train.defence) == (2, 8, "dece")
    assert cell.config.poison.attack == "cba"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"defences": ["siff"]}, "defences.siff needs config keys"),
        ({"defences": ["musclelora"]}, "cell a/cba/musclelora: this defence needs rows that are known to be clean"),
        ({"base": {"train.epoch": 1}}, "cell a/cba/sift: train: unknown key 'epoch'"),
        ({"attacks": {"../up": {"poison.rate": 0.2}}}, "should match pattern"),
        ({"datasets": {"a": {"data.source": "a"}}, "defences": ["dece"]}, "cell a/cba/dece: set data.test"),
        ({"exclude": ["*"]}, "leaves no cell"),
    ],
)
def test_a_bad_grid_is_refused_before_anything_runs(keys, message):
    with pytest.raises(InputError, match=message):
        validate(Grid, VALUES | keys, "grid")
