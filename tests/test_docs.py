from pathlib import Path

from docs.settings import page


def test_the_settings_page_is_current():
    stored = Path(__file__).parent.parent / "docs" / "settings.md"
    assert stored.read_text(encoding="utf-8") == page(), "run python docs/settings.py"
