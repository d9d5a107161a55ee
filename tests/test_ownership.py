"""A job deletes or replaces only what it wrote itself and nobody has changed since."""

import shutil
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from helpers import manifest, tree
from hypothesis import given
from hypothesis import strategies as st

from synth_backend.compose.paste import paste
from synth_backend.datasets.images import read_image
from synth_backend.datasets.labelled import Dataset
from synth_backend.errors import InputError
from synth_backend.refine.refine import refine
from synth_backend.storage.files import write_bytes
from synth_backend.storage.images import write_image
from synth_backend.storage.output import OutputFormat, claimed

KIND = OutputFormat(
    "job.json", "test", 1, r"parts/(?P<name>\d)\.txt|list\.json", lambda job: job["count"], digits=1
)
V1 = Path(__file__).parent / "formats" / "v1"


class Killed(BaseException):
    pass


def job(out, text, count=2, failure=None, **options):
    """Writes every file on every run, and returns how many were not there yet."""
    settings, new = {"text": text, "count": count}, 0
    with claimed(out, KIND, settings, **{"overwrite": False, **options}) as folder:
        for path in (folder / "parts" / f"{number}.txt" for number in range(count)):
            new += not path.exists()
            write_bytes(path, text.encode())
            if failure:
                raise failure
        write_bytes(folder / "list.json", text.encode())
    return new


def parts(out):
    return {path.name: path.read_text() for path in (out / "parts").iterdir()}


def without_ledger(out):
    next(out.glob(".*.ledger")).unlink()


def test_overwrite_replaces_the_earlier_jobs_files_and_no_others(tmp_path):
    job(tmp_path, "a", count=3)
    for name in ("7.txt", "mine.txt"):
        (tmp_path / "parts" / name).write_text("mine")
    with pytest.raises(InputError, match=r"different job \(other text, count\)"):
        job(tmp_path, "b")
    job(tmp_path, "b", overwrite=True)
    assert parts(tmp_path) == {"0.txt": "b", "1.txt": "b", "7.txt": "mine", "mine.txt": "mine"}
    with pytest.raises(InputError, match=r"7\.txt was not made by this command"):
        job(tmp_path, "c", count=8, overwrite=True)


def test_overwrite_does_the_same_job_again(tmp_path):
    assert [job(tmp_path, "a"), job(tmp_path, "a"), job(tmp_path, "a", overwrite=True)] == [2, 0, 2]


@pytest.mark.parametrize("finished", [True, False])
def test_an_edit_outlasts_a_rerun_and_stops_an_overwrite(tmp_path, finished, caplog):
    with suppress(Killed):
        job(tmp_path, "a", failure=None if finished else Killed)
    (tmp_path / "parts" / "0.txt").write_text("mine")
    job(tmp_path, "a")
    assert parts(tmp_path) == {"0.txt": "mine", "1.txt": "a"} and "0.txt" in caplog.text
    before = tree(tmp_path)
    for text in "ab":
        with pytest.raises(InputError, match=r"0\.txt has been changed"):
            job(tmp_path, text, overwrite=True)
    assert tree(tmp_path) == before


def test_a_file_put_in_an_unfinished_jobs_way_stops_it(tmp_path):
    with suppress(Killed):
        job(tmp_path, "a", failure=Killed)
    (tmp_path / "parts" / "1.txt").write_text("mine")
    with pytest.raises(InputError, match=r"1\.txt was not made by this command"):
        job(tmp_path, "a")
    assert parts(tmp_path)["1.txt"] == "mine"


def test_an_edit_made_while_the_new_job_runs_is_safe_and_no_work_is_lost(tmp_path):
    job(tmp_path, "a")
    with (
        pytest.raises(InputError, match="has been changed"),
        claimed(tmp_path, KIND, {"text": "b", "count": 2}, overwrite=True) as folder,
    ):
        write_bytes(folder / "parts" / "0.txt", b"b")
        (tmp_path / "parts" / "1.txt").write_text("mine")
    assert parts(tmp_path) == {"0.txt": "a", "1.txt": "mine"}
    (tmp_path / "parts" / "1.txt").rename(tmp_path / "saved.txt")
    assert job(tmp_path, "b", overwrite=True) == 1


@pytest.mark.parametrize("failure", [InputError("bad"), OSError("full"), Killed()])
def test_the_old_result_stays_until_the_new_one_is_whole(tmp_path, failure):
    job(tmp_path, "a")
    before = tree(tmp_path)
    with pytest.raises(type(failure)):
        job(tmp_path, "b", failure=failure, overwrite=True)
    assert before.items() <= tree(tmp_path).items()
    assert job(tmp_path, "b", overwrite=True) == (2 if isinstance(failure, InputError) else 1)
    job(tmp_path / "fresh", "b")
    assert tree(tmp_path / "fresh").items() == {
        item for item in tree(tmp_path).items() if not item[0].startswith("fresh")
    }


@pytest.mark.parametrize("moves", range(5))
def test_a_kill_while_the_new_result_moves_in_leaves_no_mixture(tmp_path, monkeypatch, moves):
    job(out := tmp_path / "out", "a", count=3)
    left = iter(range(moves))

    def mortal(function):
        def call(path, *arguments, **options):
            if ".moving" in Path(path).parts and next(left, None) is None:
                raise Killed
            return function(path, *arguments, **options)

        return call

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(shutil, "move", mortal(shutil.move))
        patch.setattr(shutil, "rmtree", mortal(shutil.rmtree))
        job(out, "b", overwrite=True)
    assert set(parts(out).values()) <= {"b"}
    assert not (out / "list.json").exists() or len(parts(out)) == 2
    assert job(out, "b") == 0 and job(tmp_path / "fresh", "b")
    assert tree(out) == tree(tmp_path / "fresh")


@given(st.lists(st.sampled_from(["a", "b", "a!", "b!", "kill", "edit", "add", "old"]), max_size=9))
def test_no_order_of_jobs_and_edits_loses_what_a_user_wrote(tmp_path_factory, steps):
    out, mine = tmp_path_factory.mktemp("out"), {}
    for number, step in enumerate(steps):
        if step in ("edit", "add"):
            path = out / "parts" / ("0.txt" if step == "edit" else "2.txt")
            path.parent.mkdir(exist_ok=True)
            path.write_text(f"mine {number}")
            mine[path] = f"mine {number}".encode()
        elif step == "old":
            for ledger in out.glob(".*.ledger"):
                ledger.unlink()
        else:
            with suppress(InputError, Killed):
                count, failure = 2 + (step[0] == "b"), Killed if step == "kill" else None
                job(out, step[0], count, failure, overwrite=len(step) > 1)
        assert set(mine.values()) <= set(tree(out).values())


def test_files_that_no_ledger_vouches_for_are_set_aside(tmp_path, caplog):
    job(tmp_path, "a")
    without_ledger(tmp_path)
    (tmp_path / "parts" / "0.txt").write_text("mine")
    (tmp_path / "parts" / "5.txt").write_text("added")
    job(tmp_path, "b", overwrite=True)
    assert parts(tmp_path) == {"0.txt": "b", "1.txt": "b", "5.txt": "added"}
    assert sorted(parts(tmp_path / ".replaced").values()) == ["a", "mine"]
    assert ".replaced" in caplog.text


def test_a_rerun_keeps_edits_that_no_ledger_shows(tmp_path):
    job(tmp_path, "a")
    without_ledger(tmp_path)
    (tmp_path / "parts" / "0.txt").write_text("mine")
    job(tmp_path, "a")
    assert parts(tmp_path) == {"0.txt": "mine", "1.txt": "a"}


def test_a_folder_emptied_of_all_that_shows_is_as_new(tmp_path, caplog):
    job(tmp_path, "a", count=3)
    shutil.rmtree(tmp_path / "parts")
    for path in tmp_path.glob("*.json"):
        path.unlink()
    job(tmp_path, "b")
    assert parts(tmp_path) == {"0.txt": "b", "1.txt": "b"} and not caplog.text


def test_other_peoples_folders_are_safe(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "mine.txt").touch()
    with pytest.raises(InputError, match="not empty"):
        job(tmp_path, "a")
    (tmp_path / "parts" / "1.txt").write_text("mine")
    with pytest.raises(InputError, match="not made by this command"):
        job(tmp_path, "a", overwrite=True)
    with pytest.raises(InputError, match="lies in the input"):
        job(tmp_path / "parts" / "out", "a", inputs=[tmp_path])


def test_one_job_at_a_time(tmp_path):
    first = claimed(tmp_path, KIND, {"count": 1}, overwrite=False)
    with first, pytest.raises(InputError, match="another job"):
        job(tmp_path, "a")


def test_a_removed_file_is_never_restored_in_silence(tmp_path, caplog):
    job(tmp_path, "a")
    (tmp_path / "parts" / "1.txt").unlink()
    job(tmp_path, "a")
    assert "parts/1.txt" in caplog.text and "restored" in caplog.text


@pytest.fixture
def pasted(library, backgrounds, tmp_path):
    def pasted(name="data", **options):
        options = {"count": 4, "size": (64, 48), "workers": 1, **options}
        return paste(library, backgrounds, tmp_path / name, **options)

    return pasted


def test_a_half_copied_dataset_is_not_called_done_and_overwrite_mends_it(pasted):
    whole = tree(data := pasted())
    for number in (2, 3):
        (data / "images" / f"{number:07d}.jpg").unlink()
    with pytest.raises(InputError, match="missing 2 files"):
        pasted()
    assert tree(pasted(overwrite=True)) == whole


@pytest.mark.parametrize("each", [True, False])
def test_shards_replace_a_result_when_the_last_is_done(pasted, each):
    before = tree(data := pasted())
    pasted(count=32, shard=(0, 2), overwrite=True)
    assert before.items() <= tree(data).items()
    pasted(count=32, shard=(1, 2), overwrite=each)
    assert tree(data) == tree(pasted("whole", count=32))


def test_a_rerun_of_export_keeps_edits(run, refused, pasted, tmp_path):
    line = ("export", pasted(), "--format", "yolo", "--out", out := tmp_path / "yolo")
    run(*line)
    edits = {next(out.glob("labels/*/*.txt")): "0 .5 .5 .1 .1\n", out / "data.yaml": "path: /x\n"}
    for path, text in edits.items():
        path.write_text(text)
    run(*line)
    assert "has been changed" in refused(*line, "--overwrite")
    assert {path: path.read_text() for path in edits} == edits


def test_a_failed_training_leaves_the_run_that_it_was_to_replace(run, refused, pasted, tmp_path):
    data, out = pasted(), shutil.copytree(V1 / "run", tmp_path / "start")
    line = ("--init", out, "--steps", 1, "--batch", 2, "--out", tmp_path / "run")
    run("train", data, *line)
    before = tree(tmp_path / "run")
    for image in data.glob("images/*"):
        image.write_bytes(image.read_bytes()[:700])
    assert "damaged" in refused("train", data, *line, "--overwrite")
    assert tree(tmp_path / "run") == before


def test_a_report_is_replaced_unless_it_was_edited(run, refused, pasted, tmp_path):
    line = ("inspect", pasted(), "--out", report := tmp_path / "report.html")
    run(*line)
    run(*line, "--samples", 2)
    report.write_bytes(edited := report.read_bytes() + b"<p>My notes")
    assert "has been changed" in refused(*line) and report.read_bytes() == edited


@pytest.mark.parametrize("ledger", [True, False])
def test_refine_keeps_edited_and_added_files(pasted, tmp_path, ledger, caplog):
    data = pasted(count=8, blend="cut")
    if not ledger:
        without_ledger(data)
    masked, painted, plain = [row["id"] for row in manifest(data) if row["boxes"]][:3]
    write_image(data / "masks" / f"{masked}.png", np.full((48, 64), 255, np.uint8))
    picture = read_image(data / "images" / f"{painted}.jpg")
    picture[:6, :6] = 255
    write_image(data / "images" / f"{painted}.jpg", picture)
    write_image(data / "images" / "mine.png", picture)
    shutil.copy(data / "masks" / f"{plain}.png", data / "masks" / "mine.png")

    lit = refine(data, tmp_path / "lit", device="cpu")
    assert tree(lit / "masks") == tree(data / "masks")
    before, after = tree(data / "images"), tree(lit / "images")
    same = {name for name in before if after[name] == before[name]}
    assert {f"{painted}.jpg", "mine.png"} <= same and not {f"{masked}.jpg", f"{plain}.jpg"} & same
    assert Dataset.open(lit).real_fire == "unknown" and f"{painted}.jpg" in caplog.text


@pytest.mark.parametrize("ledger", [True, False])
def test_refine_refuses_an_edited_video(run, refused, library, backgrounds, tmp_path, ledger):
    inputs = ("--flames", library, "--backgrounds", backgrounds / "1.png")
    run("paste", *inputs, "--video", "--seconds", 0.1, "--out", data := tmp_path / "data")
    if not ledger:
        without_ledger(data)
    run("refine", data, "--out", tmp_path / "lit")
    write_image(data / "masks" / "0000001.png", np.zeros((96, 128), np.uint8))
    assert "0000001" in refused("refine", data, "--out", tmp_path / "again")
