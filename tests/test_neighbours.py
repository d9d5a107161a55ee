"""Files that other tools, and older versions, leave in and around the folders that we use."""

import json

import numpy as np
import pytest
import yaml

from synth_backend.datasets.export import export_dataset
from synth_backend.datasets.exported import EXPORT
from synth_backend.datasets.labelled import Dataset
from synth_backend.errors import InputError
from synth_backend.storage.files import write_bytes
from synth_backend.storage.images import write_image
from synth_backend.storage.ledger import Ledger


@pytest.fixture
def data(tmp_path):
    write_image(tmp_path / "data/images/a.png", np.zeros((20, 20, 3), np.uint8))
    write_bytes(tmp_path / "data/labels/a.txt", b"0 0.5 0.5 0.2 0.2\n")
    return tmp_path / "data"


def boxes(data):
    return [fire.box for fire in Dataset.open(data).examples["a"].annotation((20, 20)).fires]


def test_an_older_export_with_no_val_is_another_job(data, tmp_path, caplog):
    out = export_dataset(data, "yolo", tmp_path / "out")
    record = EXPORT.read(out)
    record["job"] = {key: record["job"][key] for key in ("format", "smoke", "dataset")}
    (out / EXPORT.marker).write_text(json.dumps(record))
    (out / "data.yaml").write_text("train: images/train\nval: null\nnames: [fire]\n")
    Ledger(out, EXPORT.name).forget()
    caplog.clear()
    with pytest.raises(InputError, match=r"other data\.yaml.*`overwrite=True`"):
        export_dataset(data, "yolo", out)
    assert "are both" not in caplog.text
    export_dataset(data, "yolo", out, overwrite=True)
    assert yaml.safe_load((out / "data.yaml").read_text())["val"] == "images/train"


@pytest.mark.parametrize("name", [".journal", ".staging", ".moving"])
def test_a_users_hidden_folder_with_one_of_our_names_is_kept(data, tmp_path, name):
    mine = tmp_path / "out" / name / "notes.md"
    write_bytes(mine, b"mine")
    for overwrite in (False, True):
        if name == ".moving" or (name == ".staging" and overwrite):
            with pytest.raises(InputError, match="was not made by this command"):
                export_dataset(data, "coco", tmp_path / "out", overwrite=overwrite)
        else:
            export_dataset(data, "coco", tmp_path / "out", overwrite=overwrite)
        assert [*mine.parent.iterdir()] == [mine]


def test_a_users_journal_above_a_file_is_no_jobs(tmp_path):
    (tmp_path / ".journal").mkdir()
    write_bytes(tmp_path / "work" / "report.html", b"report")
    assert not [*(tmp_path / ".journal").iterdir()]


@pytest.mark.parametrize("name", ["labels.txt", "Names.txt", "labelmap.txt", "darknet.labels"])
def test_other_tools_class_lists_name_the_classes(data, name):
    (data / name).write_text("forklift\n")
    with pytest.raises(InputError, match="0 forklift"):
        Dataset.open(data)
    (data / name).write_text("forklift\nfire\n")
    assert boxes(data) == []


def test_a_list_of_images_names_no_class_and_a_box_with_no_area_is_no_fire(data):
    (data / "names.txt").write_text("a.png\n")
    (data / "labels/a.txt").write_text("0 0.1 0.1 0 0\n0 0.5 0.5 0.2 0.2\n")
    assert boxes(data) == [(8, 8, 4, 4)]


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_rerun_puts_no_moved_picture_in_two_splits(data, tmp_path, overwrite):
    out = export_dataset(data, "yolo", tmp_path / "out")
    for part in ("images", "labels"):
        (out / part / "train").rename(out / part / "val")
    with pytest.raises(InputError, match="also be written to the train split"):
        export_dataset(data, "yolo", out, overwrite=overwrite)
    assert not (out / "images" / "train").exists()


def test_a_dataset_is_not_exported_into_itself(data):
    with pytest.raises(InputError, match="is the input"):
        export_dataset(data, "voc", data, overwrite=True)
