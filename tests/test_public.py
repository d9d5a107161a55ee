"""`import flamesynth`: one function for each command, and the one spelling of each name."""

import ast
import inspect
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import click
import pytest
from helpers import manifest, tree
from hypothesis import given
from hypothesis import strategies as st

import flamesynth
from blender_addon import build
from cli.main import flamesynth as group
from cli.options import as_flag
from synth_backend import defaults
from synth_backend.errors import InputError, WorkerLostError, named
from synth_backend.flames import cycles

ROOT = Path(__file__).parent.parent
LIBRARY_FILES = [
    path
    for package in ("blender_addon", "flamesynth", "segmentation", "synth_backend")
    for path in sorted((ROOT / package).rglob("*"))
    if path.suffix in (".py", ".html")
]
OPTIONS = [p for c in group.commands.values() for p in c.params if isinstance(p, click.Option)]
DISPLAY_ONLY = {"as_json", "progress"}


@pytest.mark.parametrize("command", group.commands.values(), ids=group.commands)
def test_a_functions_keywords_are_its_commands_options(command):
    name = command.name.replace("-", "_")
    assert name in flamesynth.__all__
    keywords = inspect.signature(getattr(flamesynth, name)).parameters
    options = {each.name: each for each in command.params if each.name not in DISPLAY_ONLY}
    assert keywords.keys() - DISPLAY_ONLY == options.keys()
    for name, option in options.items():
        default = keywords[name].default
        assert keywords[name].annotation is not inspect.Parameter.empty
        assert option.required == (default is inspect.Parameter.empty)
        shown = re.search(r"\[default: (.*)\]", getattr(option, "help", None) or "")
        if shown and default not in (None, ()):
            assert option.type(shown[1]) in (default, Path(str(default)))


def test_the_listed_choices_are_those_of_the_tables():
    from segmentation.networks import NETWORKS
    from synth_backend.datasets.export import EXPORTERS
    from synth_backend.datasets.splits import SPLITS
    from synth_backend.flames import layers, presets
    from synth_backend.refine import config

    for listed, table in (
        (defaults.CLIP_BACKGROUNDS, layers.BACKGROUNDS),
        (defaults.DATASET_FORMATS, EXPORTERS),
        (defaults.FLAME_PRESETS, presets.PRESETS),
        (defaults.MODELS, NETWORKS),
        (defaults.PLATFORMS, build.PLATFORMS),
        (defaults.PYTHONS, build.PYTHONS),
        (defaults.REFINER_PRESETS, config.PRESETS),
        (defaults.SPLITS, SPLITS),
    ):
        assert listed == tuple(table)


def test_only_the_command_line_spells_a_flag():
    flags = {flag for option in OPTIONS for flag in (*option.opts, *option.secondary_opts)}
    spelled = [
        f"{path.relative_to(ROOT)}: {line.strip()}"
        for path in LIBRARY_FILES
        for line in path.read_text(encoding="utf-8").splitlines()
        if flags & set(re.findall(r"--[a-z][a-z-]*", line))
        and not re.search(r'"--(factory-startup|platform=\{tag\})', line)  # Blender's, and pip's
    ]
    assert not spelled


def test_errors_name_parameters_that_exist():
    flags = {flag for option in OPTIONS for flag in option.opts}
    augmenting = {
        *inspect.signature(flamesynth.FireDataset).parameters,
        *inspect.signature(flamesynth.AddFire).parameters,
        *inspect.signature(flamesynth.AddFire.__call__).parameters,
        "image",
    }
    text = "".join(path.read_text(encoding="utf-8") for path in LIBRARY_FILES)
    names = set(re.findall(r"\bnamed\(['\"](\w+)", text))
    assert len(names) > 30
    assert not {name for name in names - augmenting if as_flag(name, None) not in flags}


def test_python_gives_the_command_lines_files(run, library, backgrounds, tmp_path):
    (tmp_path / "c.toml").write_text("[fire]\nlean = 10")
    line = "--count 2 --size 64x48 --at 0.4,0.8 --negatives 0 --workers 1"
    inputs = "--flames", library, "--backgrounds", backgrounds, "--config", tmp_path / "c.toml"
    run("paste", *inputs, *line.split(), "--out", tmp_path / "cli")
    out = flamesynth.paste(
        flames=str(library),
        backgrounds=str(backgrounds),
        out=str(tmp_path / "python"),
        count=2,
        size=(64, 48),
        at=(0.4, 0.8),
        negatives=0,
        config={"fire": {"lean": 10}},
        workers=1,
    )
    assert tree(out) == tree(tmp_path / "cli") and len(manifest(out)) == 2


def test_a_config_changes_a_preset(tmp_path):
    from synth_backend.flames.clip import Clip
    from synth_backend.flames.presets import PRESETS

    small = {"frames": 1, "size": (32, 32), "grid": 24}
    (clip,) = flamesynth.render(str(tmp_path), preset="jet", config={"wind": 2}, **small)
    assert Clip.read(clip).spec == PRESETS["jet"].updated({"wind": 2})


@pytest.mark.parametrize("one", ["fire", 0, "255,0,0"])
def test_one_dataset_or_class_needs_no_list(monkeypatch, one):
    monkeypatch.setattr("segmentation.evaluate.evaluate", lambda *a, **k: (*a, k["fire_class"]))
    assert flamesynth.evaluate("data", fire_class=one) == ([Path("data")], (str(one),))
    assert flamesynth.evaluate(["data"], fire_class=[one]) == ([Path("data")], (str(one),))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"video": True, "count": 5}, "`count` does not go with `video=True`"),
        ({"seconds": 3}, "`seconds` needs `video=True`"),
        ({"placement": "random", "placer": "run"}, "`placer` goes with `placement='ospnet'`"),
        ({"placement": "osp-net"}, "did you mean 'ospnet'"),
        ({"config": {"fire": {"leen": 1}}}, "did you mean 'lean'"),
    ],
)
def test_python_is_refused_in_its_own_words(library, backgrounds, tmp_path, keywords, message):
    with pytest.raises(flamesynth.InputError, match=message):
        flamesynth.paste(library, backgrounds, tmp_path / "out", **keywords)
    assert not (tmp_path / "out").exists()


@given(
    st.text(st.characters(exclude_characters="\0")), st.sampled_from([InputError, WorkerLostError])
)
def test_only_named_parameters_are_respelled(text, kind):
    error = kind(f"{text} {named('min_area')}")
    assert error.spelled(as_flag) == f"{text} --min-area" and str(error) == f"{text} `min_area`"


def test_a_workers_error_keeps_its_parameters(tmp_path):
    job = {"task": "library", "spec": None, "size": [32, 32], "out": str(tmp_path), "grid": 1}
    with pytest.raises(InputError) as refusal:
        next(cycles.worker_results([sys.executable, "-m", "blender_addon.worker"], job, 1))
    assert refusal.value.spelled(as_flag).startswith("--grid is 1")


def test_the_import_needs_only_the_standard_library():
    code = "import sys; had = {*sys.modules}; import flamesynth; print(*{*sys.modules} - had)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True, cwd=ROOT).split()
    packages = {name.partition(".")[0] for name in modules}
    assert packages - sys.stdlib_module_names == {"flamesynth", "synth_backend"}


def test_the_extensions_wheel_holds_all_of_the_backend_that_it_imports(tmp_path):
    with zipfile.ZipFile(build._backend_wheel(tmp_path)) as wheel:
        held = {name for name in wheel.namelist() if ".dist-info/" not in name}
    assert {name.partition("/")[0] for name in held} == {"synth_backend"}
    importers = [*held, *(f"blender_addon/{path.name}" for path in ROOT.glob("blender_addon/*.py"))]
    needed = set()
    for name in importers:
        for node in ast.walk(ast.parse((ROOT / name).read_bytes())):
            if isinstance(node, ast.ImportFrom):
                above = Path(name).parts[: -node.level] if node.level else ()
                module = Path(*above, *(node.module or "").split(".")).as_posix()
                needed |= {f"{module}.py", f"{module}/__init__.py"}
    needed = {name for name in needed if name.startswith("synth_") and (ROOT / name).exists()}
    assert "synth_backend/storage/files.py" in needed and needed <= held


def test_type_checkers_may_read_the_home_of_every_name():
    homes = {getattr(flamesynth, name).__module__.partition(".")[0] for name in flamesynth.__all__}
    assert all((ROOT / home / "py.typed").exists() for home in homes)
