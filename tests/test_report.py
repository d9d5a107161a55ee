import re
import shutil

import numpy as np
import pytest
from scipy.linalg import sqrtm
from sklearn.metrics.pairwise import polynomial_kernel

from synth_backend.compose.paste import paste
from synth_backend.quality.distances import frechet_distance, kernel_distance
from synth_backend.quality.specimens import measure

RNG = np.random.default_rng(0)
A, B = RNG.normal(size=(200, 6)), RNG.normal(0.5, 2, (150, 6))


def test_fid_matches_the_textbook_formula():
    a, b = np.cov(A.T), np.cov(B.T)
    expected = np.square(A.mean(0) - B.mean(0)).sum() + np.trace(a + b - 2 * sqrtm(a @ b).real)
    assert frechet_distance(A, B) == pytest.approx(expected)


def test_kid_is_the_unbiased_mmd():
    within = sum(polynomial_kernel(x)[~np.eye(len(x), dtype=bool)].mean() for x in (A, B))
    assert kernel_distance(A, B, RNG)[0] == pytest.approx(
        within - 2 * polynomial_kernel(A, B).mean()
    )
    same, error = kernel_distance(A[:100], A[100:], RNG)
    assert abs(same) < 3 * error


def test_size_intensity_and_hue():
    image, mask = np.zeros((40, 50, 3), np.uint8), np.zeros((40, 50), bool)
    image[:10, :10], image[10:20, :10], mask[:20, :10] = (255, 255, 0), (255, 0, 85), True
    flame = measure(image, mask)
    assert (flame.size, flame.intensity, flame.hue) == pytest.approx((0.1, 155.9, 20), abs=0.1)


def test_a_report_stands_alone_and_keeps_names_as_text(run, refused, library, tmp_path):
    named = shutil.copytree(library, tmp_path / "a&b 'c'")
    run("inspect", named, "--out", tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert "a&amp;b &#39;c&#39;" in page and "a&b" not in page
    assert {link[:11] for link in re.findall(r'(?:src|href)="([^"]*)', page)} == {"data:image/"}
    (tmp_path / "mine.html").write_text("mine")
    assert "not made by" in refused("inspect", library, "--out", tmp_path / "mine.html")


def test_a_comparison_finds_a_set_nearest_to_itself(run, library, backgrounds, tmp_path):
    data = paste(library, backgrounds, tmp_path / "data", count=12)

    def fid(source):
        run("inspect", source, "--real", data, "--out", tmp_path / "a.html", "--samples", 12)
        page = (tmp_path / "a.html").read_text(encoding="utf-8")
        assert page.count('class="question"') >= 1 and "t-SNE" in page
        return float(re.search(r'id="fid">([\d.]+)', page)[1])

    assert fid(data) < 1 < 50 < fid(library)
