"""The methods that cluster rows. They share a file with the grid's, since UMAP is compiled once a process."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml

from gradsift.config import FilterConfig
from gradsift.detectors import DETECTORS
from gradsift.detectors.types import Corpus
from support import demo_rows, gradsift, manifest, summary, verdicts, write_jsonl


def detect(groups, **keys):
    """Run a method on groups of rows, each with its size and its spread around a random point."""
    random = np.random.default_rng(0)
    vectors = np.vstack([random.normal(size=64) + random.normal(0, spread, (size, 64)) for size, spread in groups])
    sketches = pa.array([row.tobytes() for row in vectors.astype(np.float32)], pa.binary(256))
    part = np.arange(len(vectors)), pa.table({"sketch": sketches})
    config = FilterConfig(**keys)
    return DETECTORS[config.method](
        Corpus([None] * len(vectors), np.ones(len(vectors), int), lambda _: [part], None), config
    )


def test_cube_keeps_only_the_largest_cluster():
    assert (
        detect([(25, 0.1), (60, 0.1), (25, 0.1)], method="cube", neighbours=15).quarantined.tolist()
        == [True] * 25 + [False] * 60 + [True] * 25
    )


def test_kmeans_leaves_each_row_nearer_to_the_mean_of_its_own_part():
    found = detect([(70, 1), (30, 0.05)], method="graceful", clustering="kmeans")
    kept, removed = (
        np.linalg.norm(found.points - found.points[part].mean(0), axis=1)
        for part in (~found.quarantined, found.quarantined)
    )
    assert (removed < kept).tolist() == found.quarantined.tolist()
    assert 0 < found.quarantined.sum() <= 50


def test_spectral_clustering_cuts_where_the_laplacians_second_eigenvector_does():
    found = detect([(70, 1), (30, 0.05)], method="graceful", clustering="spectral")
    weights = np.exp(-((found.points[:, None] - found.points) ** 2).mean(axis=2)) - np.eye(100)
    degrees = weights.sum(axis=1) ** -0.5
    second = np.linalg.eigh(degrees[:, None] * weights * degrees)[1][:, -2] * degrees
    ranks = second.argsort().argsort()
    assert sorted(ranks[found.quarantined]) in (list(range(30)), list(range(70, 100)))


@pytest.fixture(scope="module")
def grid(tmp_path_factory, tiny_model):
    folder = tmp_path_factory.mktemp("grid")
    for split, rows in (("train", demo_rows(40)), ("dev", demo_rows(50)[40:]), ("test", demo_rows(4, "test"))):
        write_jsonl(folder / f"data/{split}.jsonl", rows)
    values = {
        "out": str(folder / "out"),
        "base": {
            "model": {"name": tiny_model, "precision": "fp32"},
            "filter": {"neighbours": 5, "method": "graceful"},
            "train": {"epochs": 1, "batch_size": 20, "learning_rate": 0.01},
            "evaluate.max_new_tokens": 2,
        },
        "datasets": {"demo": {"data": {"benchmark": "nq", "source": str(folder / "data")}}},
        "attacks": ["addsent"],
        "defences": ["unpoisoned", "none", "cube", "musclelora", "dece", "cleangen", "graceful"],
    }
    (folder / "grid.yaml").write_text(yaml.safe_dump(values))
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("GRADSIFT_CACHE", raising=False)
        assert gradsift("compare", folder / "grid.yaml") == 0
    return folder


def cell(grid, name):
    return grid / "out/cells/demo/addsent" / name


def results(grid):
    return {row["defence"]: row for row in pq.read_table(grid / "out/results.parquet").to_pylist()}


def test_the_tables_hold_each_cells_own_figures(grid):
    found, tables = results(grid), (grid / "out/tables.md").read_text()
    assert len({found[name]["loss"] for name in ("unpoisoned", "none", "dece", "musclelora")}) == 4
    assert [name for name, row in found.items() if row["recall"] is not None] == ["cube", "graceful"]
    for name in ("cube", "graceful"):
        stats = summary(cell(grid, name))["evaluation"]["purified"]
        assert f"| {100 * stats['recall']:.1f} / {100 * stats['f1']:.1f} / " in tables
        assert found[name]["clean_removed"] + found[name]["caught"] == verdicts(cell(grid, name))["status"].count(
            "quarantined"
        )
    assert manifest(cell(grid, "unpoisoned"), "poison")["stats"]["poisoned"] == 0


def test_cube_trains_on_all_rows_for_one_epoch_and_then_again_on_what_it_keeps(grid):
    probe, final = (manifest(cell(grid, "cube"), step) for step in ("train-probe", "train"))
    assert (probe["stats"]["rows"], probe["settings"]["epochs"]) == (40, 1)
    assert "train-probe" in manifest(cell(grid, "cube"), "extract")["lineage"]
    assert final["stats"]["rows"] == summary(cell(grid, "cube"))["kept"] < 40


def test_the_silhouette_is_rousseeuws_on_the_plane(grid):
    (path,) = cell(grid, "cube").rglob("points.parquet")
    plane = np.array(pq.read_table(path)["point"].to_pylist())
    removed, scores = np.array(verdicts(cell(grid, "cube"))["status"]) == "quarantined", []
    for point, side in zip(plane, removed, strict=True):
        distances = np.linalg.norm(plane - point, axis=1)
        near, far = distances[removed == side].sum() / ((removed == side).sum() - 1), distances[removed != side].mean()
        scores.append((far - near) / max(far, near))
    assert results(grid)["cube"]["silhouette"] == pytest.approx(np.mean(scores))
    assert (cell(grid, "cube") / "features.png").read_bytes().startswith(b"\x89PNG")


def test_a_guard_reuses_the_undefended_model_and_a_second_run_reuses_every_cell(grid, capsys):
    assert manifest(cell(grid, "cleangen"), "train") == manifest(cell(grid, "none"), "train")
    before = {path: path.stat().st_mtime_ns for path in grid.rglob("manifest.json")}
    assert gradsift("compare", grid / "grid.yaml") == 0
    assert {path: path.stat().st_mtime_ns for path in grid.rglob("manifest.json")} == before
    assert capsys.readouterr().out == (grid / "out/tables.md").read_text()


def test_tables_leave_out_an_unfinished_cell(grid, capsys):
    assert gradsift("compare", grid / "grid.yaml", "--tables", "--set", "defences=[dece, sift]") == 0
    said = capsys.readouterr()
    assert "| Dataset | Attack | dece |\n" in said.out
    assert "cell demo/addsent/sift is left out" in said.err


def test_tables_are_not_made_from_cells_of_another_config(grid, capsys):
    assert gradsift("compare", grid / "grid.yaml", "--tables", "--set", "base.train.seed=5") == 2
    assert "no cell is finished with this config" in capsys.readouterr().err
