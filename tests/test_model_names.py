"""What is particular to an architecture or a GAN is declared with it, and never found by name."""

import ast
import re
from pathlib import Path

import pytest

from segmentation.networks import NETWORKS
from synth_backend.defaults import METHODS, MODELS
from synth_backend.refine.methods import GANS

ROOT = Path(__file__).parents[1]
PACKAGES = ("blender_addon", "cli", "flamesynth", "segmentation", "synth_backend")
HOMES = {name: f"segmentation/networks/{name}.py" for name in MODELS}
HOMES |= dict.fromkeys(METHODS, "synth_backend/refine/methods.py")


@pytest.fixture(scope="module")
def sources():
    paths = (path for package in PACKAGES for path in (ROOT / package).rglob("*.py"))
    texts = {path.relative_to(ROOT).as_posix(): path.read_text("utf-8") for path in paths}
    mention = re.compile("|".join(HOMES), re.IGNORECASE)
    return {path: ast.parse(text) for path, text in texts.items() if mention.search(text)}


def test_the_registries_hold_the_names_that_help_offers():
    assert (*NETWORKS,) == MODELS and (*GANS,) == METHODS


def test_a_name_is_written_only_in_its_own_file_and_among_the_choices(sources):
    written = {
        (node.value, path)
        for path, tree in sources.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and node.value in HOMES
        if path != "synth_backend/defaults.py"
    }
    assert written == set(HOMES.items())


def test_only_the_registry_imports_an_architecture(sources):
    classes = {network.__name__ for network in NETWORKS.values()}
    importers = {
        path
        for path, tree in sources.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.ImportFrom) and (node.level or node.module.startswith(PACKAGES))
        if {(node.module or "").rpartition(".")[2], *(each.name for each in node.names)}
        & {*MODELS, *classes}
    }
    assert importers == {"segmentation/networks/__init__.py"}
