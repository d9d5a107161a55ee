import re
import shutil
from pathlib import Path

from cli.demo import DemoScale, run_demo
from docs.settings import page

DOCS = Path(__file__).parent.parent / "docs"


def test_the_settings_page_is_current():
    stored = DOCS / "settings.md"
    assert stored.read_text(encoding="utf-8") == page(), "run python docs/settings.py"


def test_the_python_example_runs_as_printed(backgrounds, tmp_path, monkeypatch):
    text = (DOCS / "python.md").read_text(encoding="utf-8")
    shutil.copytree(backgrounds, tmp_path / "photos")
    monkeypatch.chdir(tmp_path)
    made = {}
    for block in re.findall("```python\n(.*?)```", text, re.DOTALL):
        exec(block, made)
    assert made["mask"].shape == (240, 320) and made["lit"].shape == (240, 320, 3)
    assert made["masks"].shape == (8, 240, 320)
    assert len(list((tmp_path / "data" / "images").iterdir())) == 16


def test_a_tiny_demo_makes_all_that_it_points_to(tmp_path):
    tiny = DemoScale(clips=2, frames=2, side=80, grid=24, samples=8, test_samples=6, minutes=0.02)
    shown = run_demo(tmp_path, tiny)
    assert len(shown) >= 7
    for path in shown.values():
        assert any(path.iterdir()) if path.is_dir() else path.stat().st_size
