import numpy as np
import pytest
from matplotlib.figure import Figure
from test_report_records import make_record, rare_label_run, save_record

from graphssl.cli import main
from graphssl.reporting import figures
from graphssl.reporting.figures import embeddings
from graphssl.runs.finished import load_run
from graphssl.utils.errors import GraphSSLError

NAMES = ["Ekin-Su", r"$\broken{$", "_under", "Zoë", "東京", "007"]
METRICS = "epoch,step,loss_context,loss_class,val_accuracy\n0,1,2.0,,0.5\n1,2,,1.0,0.75\n"


def save_run(folder, metrics=METRICS, **changes):
    arrays = {
        "names": NAMES,
        "class_names": ["$a^$", "_b"],
        "labels": [0, 1, 0, 1, 1, -1],
        "predicted": [0, 1, 0, 0, 1, 1],
        "probabilities": np.eye(2)[[0, 1, 0, 0, 1, 1]],
        "split": [1, 2, 3, 3, 3, 0],
        "embeddings": np.random.RandomState(0).rand(6, 4),
        "edges": [[0, 1], [1, 2], [3, 4], [4, 4]],
    } | changes
    save_record(make_record(), folder)
    np.savez(folder / "nodes.npz", **{name: array for name, array in arrays.items() if array is not None})
    (folder / "metrics.csv").write_text(metrics)
    return folder


def test_a_small_graph_is_drawn_as_a_network(tmp_path):
    assert main(["plot", str(save_run(tmp_path))]) == 0
    assert {path.name for path in (tmp_path / "figures").iterdir()} == {
        "network.png",
        "curves.png",
        "confusion.png",
    }


def test_a_large_graph_is_drawn_as_embeddings(tmp_path):
    run = save_run(tmp_path / "run", metrics="epoch,step\n0,1\n", edges=None)
    assert main(["plot", str(run), "--out", str(tmp_path / "out"), "--format", "svg"]) == 0
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"embeddings.svg", "confusion.svg"}


def test_figures_show_the_runs_values(tmp_path):
    drawn = figures.run_figures(load_run(save_run(tmp_path)))
    confusion = drawn["confusion"].axes[0]
    assert confusion.get_title() == "3 test nodes, 66.7% correct"
    assert confusion.images[0].get_array().tolist() == [[100, 0], [50, 50]]
    assert drawn["curves"].axes[1].lines[0].get_xydata().tolist() == [[0, 50], [1, 75]]
    network = drawn["network"]
    assert [text.get_text().replace(r"\$", "$") for text in network.axes[0].texts] == NAMES
    legend = [text.get_text() for text in network.legends[0].texts]
    assert legend == [r"\$a^\$", "_b", "unlabelled", "misclassified"]


@pytest.mark.parametrize(("code", "name"), [(2, "validation"), (1, "training")])
def test_confusion_falls_back_without_test_nodes(tmp_path, code, name):
    split, mask = load_run(save_run(tmp_path, split=[1, code, code, code, code, 0])).nodes.scored()
    assert (split, mask.sum()) == (name, 4 + (code == 1))


def test_comparison_marks_the_mean_the_published_figure_and_the_floor():
    axes = figures.comparison_figure([make_record("gcn", n, seed=n) for n in (790, 800, 810)]).axes[0]
    marks = [np.round(line.get_xdata(), 1).tolist() for line in axes.lines]
    assert marks == [[77.5, 82.5], [80.0], [81.5], [30.0, 30.0]]


def test_labels_curve():
    runs = [make_record("gcn", 600 + 10 * count, labels_per_class=count) for count in (20, 1, 5)]
    line = figures.labels_curve_figure(runs).axes[0].lines[0]
    assert line.get_xydata().round().tolist() == [[1, 61], [5, 65], [20, 80]]
    with pytest.raises(GraphSSLError, match="labels_per_class"):
        figures.labels_curve_figure([make_record()])


def test_embeddings_are_subsampled_and_may_be_degenerate(monkeypatch):
    monkeypatch.setattr(embeddings, "MAX_POINTS", 10)
    panels = {"constant": np.ones((30, 4)), "line": np.arange(30.0)[:, None], "empty": np.ones((30, 0))}
    figure = figures.embedding_figure(panels, np.arange(30) % 2, ["a", "b"])
    assert [len(axes.collections[0].get_offsets()) for axes in figure.axes] == [10, 10, 10]


@pytest.mark.parametrize("suffix", ["png", "pdf", "svg"])
def test_a_figure_gives_the_same_bytes_each_time(tmp_path, suffix):
    paths = [tmp_path / f"{name}.{suffix}" for name in "ab"]
    for path in paths:
        figures.save_figure(figures.network_figure("abc", [[0, 1]], [0, 1, 0], None, "xy"), path)
    assert paths[0].read_bytes() == paths[1].read_bytes()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("nodes.npz", b"junk", "nodes.npz"),
        ("metrics.csv", b"epoch,val_loss\n0,oops\n", "metrics.csv"),
        ("result.json", b"{", "is damaged"),
    ],
)
def test_a_damaged_run_gets_a_message(tmp_path, capsys, name, content, message):
    (save_run(tmp_path) / name).write_bytes(content)
    assert main(["plot", str(tmp_path)]) == 1
    assert message in capsys.readouterr().err


def test_pickled_arrays_are_refused(tmp_path):
    with pytest.raises(GraphSSLError, match="Cannot read"):
        load_run(save_run(tmp_path, names=np.array(NAMES, dtype=object)))


def test_a_benchmark_is_drawn_as_a_comparison(tmp_path):
    for count in (1, 5):
        save_record(make_record(labels_per_class=count), tmp_path / str(count))
    assert main(["plot", str(tmp_path)]) == 0
    assert {path.name for path in (tmp_path / "figures").iterdir()} == {"comparison.png", "labels_curve.png"}


def test_comparison_is_in_the_data_sets_metric():
    run = rare_label_run("gcn", 2.0)
    axes = figures.comparison_figure([run]).axes[0]
    assert axes.get_xlabel() == "Test ROC AUC (%)"
    assert [line.get_xdata()[0] for line in axes.lines[1:]] == [100 * run.test_roc_auc, 50]
    assert figures.comparison_figure([run], "macro_f1").axes[0].get_xlabel() == "Test macro-F1 (%)"


def test_a_run_with_enough_test_nodes_has_its_probabilities_drawn(tmp_path):
    # Of 20 nodes given 0.75 for the rarer class, 10 have it. Of 20 given 0.05, none has.
    labels, chances = np.repeat([1, 0], [10, 30]), np.repeat([0.75, 0.05], 20)
    arrays = {"names": np.arange(40), "labels": labels, "predicted": labels, "split": np.full(40, 3), "edges": None}
    run = save_run(tmp_path, "", probabilities=np.c_[1 - chances, chances], embeddings=np.zeros((40, 2)), **arrays)
    drawn = figures.run_figures(load_run(run))
    assert set(drawn) == {"embeddings", "confusion", "reliability", "precision_recall"}
    assert drawn["precision_recall"].axes[0].lines[0].get_xydata().tolist() == [[0, 50], [100, 50], [100, 25]]
    reliability = drawn["reliability"].axes[0]
    assert reliability.lines[0].get_xydata().round(6).tolist() == [[5, 0], [75, 50]]
    assert reliability.get_title() == "40 test nodes, calibration error 15.0 points"


@pytest.mark.parametrize("suffix", ["png", "pdf", "svg"])
def test_a_figure_replaces_only_an_earlier_one(tmp_path, capsys, suffix):
    save_record(make_record(), tmp_path / "runs/gcn")
    command = ["plot", "runs", "--out=paper", "--format", suffix]
    assert main(command) == main(command) == 0
    mine = tmp_path / f"paper/comparison.{suffix}"
    Figure((1, 1)).savefig(mine)
    before = mine.read_bytes()
    assert main(command) == 1
    assert "is not an earlier figure" in capsys.readouterr().err
    assert mine.read_bytes() == before
