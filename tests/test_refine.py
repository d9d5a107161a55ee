"""Pairs, the two GANs, and `refine`."""

import json
import shutil

import cv2
import numpy as np
import ot
import pytest
import torch
from helpers import iou, manifest, tree, write_video
from hypothesis import given
from hypothesis import strategies as st

from synth_backend.compose.config import PasteConfig
from synth_backend.compose.paste import paste
from synth_backend.compose.site import Site
from synth_backend.compose.video import paste_video
from synth_backend.datasets.formats.masks import read_mask
from synth_backend.datasets.images import read_image
from synth_backend.defaults import METHODS
from synth_backend.pairs.colour_rule import guess_fire_mask
from synth_backend.pairs.store import PairSet
from synth_backend.refine import lighting, model
from synth_backend.refine.config import PRESETS, RefinerConfig
from synth_backend.refine.networks.critics import patch_critic, whole_critic
from synth_backend.refine.networks.monce import TAU, log_weights, monce
from synth_backend.refine.refine import refine
from synth_backend.refine.relighter import Light, Relighter
from synth_backend.refine.samples import Samples
from synth_backend.refine.train import train_refiner
from synth_backend.storage.images import write_image, write_mask
from synth_backend.training.loading import stacked
from synth_backend.training.weights import read_tensors, write_tensors


def night(size=(240, 320), flames=((160, 130, 40),)):
    """A dark, finely textured picture with flames of (x, y, height), and their mask."""
    image = np.random.default_rng(0).integers(15, 45, (*size, 1), np.uint8).repeat(3, axis=2)
    mask = np.zeros(size, np.uint8)
    for x, y, tall in flames:
        for share, colour in ((1, (255, 150, 20)), (0.6, (255, 230, 110))):
            cv2.ellipse(image, ((x, y), (share * tall / 2, share * tall), 0), colour, -1)
        cv2.ellipse(mask, ((x, y), (tall / 2, tall), 0), 1, -1)
    return image, mask > 0


def unit_features(seed, patches=6):
    values = torch.randn(2, 2, patches, 8, generator=torch.Generator().manual_seed(seed))
    return torch.nn.functional.normalize(values, dim=-1)


@given(st.integers(0, 1000))
def test_monce_with_a_huge_beta_is_patchnce(seed):
    x, y = unit_features(seed)
    plain = torch.nn.functional.cross_entropy(
        (x @ y.mT / TAU).flatten(0, 1), torch.arange(6).repeat(2)
    )
    assert monce(x, y, beta=1e6).item() == pytest.approx(plain.item(), rel=1e-3)


@given(st.integers(0, 1000))
def test_the_plan_is_near_the_exact_one_and_has_no_diagonal(seed):
    x, y = unit_features(seed, 12)
    cost = (x @ y.mT)[0]
    plan = log_weights(cost[None], 0.05)[0].exp()
    assert plan.diag().max() == 0 and all(
        torch.allclose(plan.sum(n), torch.ones(12), atol=0.1) for n in (0, 1)
    )
    exact = ot.emd2(np.ones(12), np.ones(12), (cost + 1e3 * torch.eye(12)).double().numpy())
    assert (plan * cost).sum().item() == pytest.approx(exact, rel=0.1)


def test_the_networks_have_the_papers_shapes():
    fgl, lgc = (model.Refiner(method, PRESETS["paper"].config) for method in METHODS)
    assert [len(each.blocks) for each in (fgl.local, fgl.whole, lgc.local)] == [7, 10, 9]
    assert lgc.whole is None and lgc.local.channels == (64, 128, 256)
    field = 1
    for layer in reversed([each for each in patch_critic(4) if isinstance(each, torch.nn.Conv2d)]):
        field = (field - 1) * layer.stride[0] + layer.kernel_size[0]
    assert field == 70
    for side in (64, 96, 256):
        assert whole_critic(4, side).judge(*torch.rand(2, 1, 3, side, side)).shape == (1, 1, 1, 1)


@pytest.fixture(scope="module")
def photo_pairs(tmp_path_factory, cut_data):
    from synth_backend.refine.pairs.make import make_pairs

    return make_pairs(tmp_path_factory.mktemp("pairs"), photos=cut_data, workers=1)


def test_training_and_use_light_a_picture_alike(photo_pairs):
    """Training does it in torch at one size, and `refine` in kernels at any."""
    config = RefinerConfig(fire_free=0, global_side=128)
    batch = stacked([Samples(PairSet.open([photo_pairs]), config, 0)(3)])
    picture, mask = batch[0][0].numpy(), batch[2][0].numpy()
    light = 0.3 * torch.rand(1, 6, 128, 128)
    maps = np.pad(light[0].permute(1, 2, 0).numpy(), [(0, 0), (0, 0), (0, 2)])
    expected = model.relit(model.planes(batch[0]), model.planes(batch[2]), light)[0].permute(
        1, 2, 0
    )
    assert (
        np.abs(
            lighting.relit(picture, mask, maps, lighting.no_light()) - 255 * expected.numpy()
        ).max()
        < 0.6
    )
    grid = torch.nn.functional.affine_grid(batch[-1], [1, 1, 128, 128], align_corners=False)
    back = torch.nn.functional.grid_sample(model.planes(batch[5]), grid, align_corners=False)
    assert iou(back[0, 0].numpy() > 0.5, mask > 127) > 0.7


def test_photo_pairs_lose_their_fire_and_their_near_duplicates(run, tmp_path):
    for name, flames in (
        ("a", ((160, 130, 60),)),
        ("a-again", ((160, 130, 60),)),
        ("b", ((60, 60, 50),)),
        ("none", ()),
    ):
        image, mask = night(flames=flames)
        write_image(
            tmp_path / "in" / "images" / f"{name}.png",
            image + (name == "a-again") * (image < 99).astype(np.uint8),
        )
        write_mask(tmp_path / "in" / "masks" / f"{name}.png", mask)
    run("pairs", "--photos", tmp_path / "in", "--out", tmp_path / "out")
    pairs = PairSet.open([tmp_path / "out"])
    assert len(pairs.splits["train"]) == 2 and pairs.real_fire == "real"
    for pair in pairs.splits["train"]:
        mask, (background, given, target) = (
            pair.fires().mask,
            map(pair.picture, ("backgrounds", "inputs", "targets")),
        )
        assert background.max() < 60 and pair.picture("local")[mask].all()
        assert np.array_equal(given, np.where(mask[..., None], target, background))
        assert (pair.picture("scarred") != background).any()


def test_lama_fills_the_hole_when_its_weights_are_given(run, refused, cut_data, tmp_path):
    onnx = pytest.importorskip("onnx")
    white = """<ir_version: 8, opset_import: ["": 17]>
        lama (float[1, 3, 512, 512] image, float[1, 1, 512, 512] mask)
        => (float[1, 3, 512, 512] output)
        { output = Max(image, mask) }"""
    onnx.save(onnx.parser.parse_model(white), tmp_path / "lama.onnx")
    job = ("pairs", "--photos", cut_data, "--workers", 1, "--out", tmp_path / "out", "--lama")
    assert "not LaMa as ONNX" in refused(*job, cut_data / "dataset.json")
    run(*job, tmp_path / "lama.onnx")
    pair = PairSet.open([tmp_path / "out"]).splits["train"][0]
    assert (pair.picture("backgrounds")[pair.fires().mask] == 255).all()


def test_video_pairs_need_a_fixed_camera_and_a_fire_free_frame(run, refused, tmp_path):
    empty, (burning, mask) = cv2.GaussianBlur(3 * night(flames=())[0], (0, 0), 1), night()
    burning = np.where(mask[..., None], burning, empty)
    fixed = write_video(tmp_path / "a.mp4", [empty] * 5 + [burning] * 10)
    run("pairs", "--video", fixed, "--out", tmp_path / "out")
    assert [row["mask"] for row in manifest(tmp_path / "out")] == ["guessed"] * 2
    assert iou(read_mask(tmp_path / "out" / "masks" / "0000000.png"), mask) > 0.8
    moving = write_video(tmp_path / "b.mp4", [empty] * 5 + [np.roll(burning, 12, axis=1)] * 10)
    assert "camera moves" in refused("pairs", "--video", moving, "--out", tmp_path / "b")
    always = write_video(tmp_path / "c.mp4", [burning] * 10)
    assert "--fire-free" in refused("pairs", "--video", always, "--out", tmp_path / "c")
    dull = np.where(mask[..., None], np.uint8([175, 110, 50]), empty)
    kindled = write_video(tmp_path / "d.mp4", [dull] * 5 + [burning] * 10)
    assert "--fire-free" in refused("pairs", "--video", kindled, "--out", tmp_path / "d")
    half = np.where(np.arange(320)[:, None] < 160, dull * 1.1, burning).astype(np.uint8)
    by_day = write_video(tmp_path / "e.mp4", [empty] * 5 + [half] * 10)
    run("pairs", "--video", by_day, "--out", tmp_path / "e")
    assert iou(read_mask(tmp_path / "e" / "masks" / "0000000.png"), mask) > 0.7


def test_the_colour_rule_takes_flame_and_not_paint_or_lamps():
    image, mask = night()
    image[:30, :30], image[:30, -30:] = (255, 140, 20), 255
    assert iou(guess_fire_mask(image), mask) > 0.95


@pytest.mark.parametrize(
    ("method", "settings", "losses"),
    [
        ("fgl", "", "local_adversarial global_adversarial local_l1 texture global_l1 monce"),
        (
            "fgl",
            "global_stage = false\nfire_mask = false",
            "local_adversarial local_l1 texture monce",
        ),
        ("fgl", "local_stage = false\nmonce = 0\nfire_free = 0", "global_adversarial global_l1"),
        ("lgc", "", "local_adversarial global_adversarial local_l1 texture"),
    ],
)
def test_each_method_and_ablation_trains_and_refines(
    run, photo_pairs, tmp_path, method, settings, losses
):
    (tmp_path / "c.toml").write_text(settings)
    job = ("--method", method, "--config", tmp_path / "c.toml", "--steps", 3, "--batch", 2)
    run("train-refiner", photo_pairs, *job, "--out", tmp_path / "run")
    row = json.loads((tmp_path / "run" / "metrics.jsonl").read_text().splitlines()[0])
    assert {name for name in row if "critic" not in name} == {"step", "seconds", *losses.split()}
    assert {"samples.jpg", "curves.png"} <= tree(tmp_path / "run").keys()
    image, mask = night()
    assert (Relighter(weights=tmp_path / "run")(image, mask) != image).any()


def test_a_refiner_learns_a_glow(tmp_path):
    from synth_backend.pairs.store import Pair, write_pair
    from synth_backend.storage.files import write_json, write_json_lines

    image, mask = night((96, 96), ((48, 48, 24),))
    glow = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 10)[..., None] * (250, 100, 0)
    target = np.where(mask[..., None], image, image + glow).astype(np.uint8)
    pair = Pair(night((96, 96), ())[0], target, mask, image)
    write_json_lines(
        tmp_path / "p" / "manifest.jsonl", [write_pair(tmp_path / "p", 0, pair, "train", "a")]
    )
    write_json(tmp_path / "p" / "pairs.json", {"format": "flamesynth-pairs", "version": 1})
    out = train_refiner([tmp_path / "p"], method="lgc", steps=80, batch=2, out=tmp_path / "run")
    made = Relighter(weights=out)(image, mask)
    assert (
        np.abs(made - target.astype(int)).mean() < 0.6 * np.abs(image - target.astype(int)).mean()
    )


@pytest.mark.parametrize("method", METHODS)
class TestShippedWeights:
    def test_they_are_small_and_saw_no_real_fire(self, method):
        relighter = Relighter(method)
        assert relighter.weights.stat().st_size < 10e6 and relighter.about["real_fire"] == "none"

    @pytest.mark.parametrize("scale", [1, 6])
    def test_every_flame_gets_a_warm_glow_with_no_blur_and_no_seam(self, method, scale):
        places = [(scale * x, scale * y, scale * 30) for x, y in ((150, 120), (2, 40), (290, 236))]
        image, mask = night((240 * scale, 320 * scale), places)
        lit = Relighter(method)(image, mask)
        change = lit - image.astype(np.float32)
        for x, y, tall in places:
            near = np.s_[max(y - tall, 0) : y + tall, max(x - tall, 0) : x + tall]
            red, _, blue = change[near][~mask[near]].mean(axis=0)
            assert red > 6 and red > 2 * blue
        # The flame keeps its pixels, and nothing beside it becomes as bright.
        assert np.array_equal(lit[mask], image[mask]) and iou(guess_fire_mask(lit), mask) > 0.85
        away = cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, 3) > 25 * scale
        fine = [cv2.Laplacian(each[..., 1].astype(np.float32), -1)[away] for each in (image, lit)]
        assert np.corrcoef(fine)[0, 1] > 0.97 and fine[1].std() > 0.9 * fine[0].std()
        flat = np.where(mask[..., None], image, np.uint8(30))
        smooth = Relighter(method)(flat, mask).astype(int)
        assert np.abs(np.diff(smooth, axis=0))[away[1:]].max() <= 4
        assert np.abs(np.diff(smooth, axis=1))[away[:, 1:]].max() <= 4


@pytest.fixture(scope="module")
def project(tmp_path_factory, library, backgrounds):
    """A library, backgrounds and a dataset in one folder."""
    root = tmp_path_factory.mktemp("project")
    for source in (library, backgrounds):
        shutil.copytree(source, root / source.name)
    paste(root / "flames", root / "photos", root / "data", count=20, workers=1)
    return root


def test_our_samples_are_rebuilt_so_that_no_halo_is_added_twice(project, tmp_path, monkeypatch):
    """With a refiner that adds nothing, the result is the sample with no firelight."""
    dark = PasteConfig().updated({"scene": dict.fromkeys(("glow", "night_glow", "murk", "wet"), 0)})
    unlit = paste(
        project / "flames", project / "photos", project / "unlit", count=20, config=dark, workers=1
    )
    nothing = Light(lighting.no_light(), lighting.no_light())
    monkeypatch.setattr(Relighter, "lights", lambda self, pictures: [nothing] * len(pictures))
    lit = project / "lit"
    shutil.copytree(unlit, lit)
    rows = manifest(lit)
    for row in rows:
        row["recipe"]["lighting"] |= {"glow": 5.0, "murk": 1.0, "reflection": 0.2}
    (lit / "manifest.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert tree(refine(lit, tmp_path) / "images") == tree(unlit / "images")


def test_refine_keeps_labels_and_fire_free_images_and_can_be_repeated(run, project, tmp_path):
    run("refine", project / "data", "--out", tmp_path / "once")
    run("refine", tmp_path / "once", "--out", tmp_path / "twice")
    before, after, again = (
        tree(folder) for folder in (project / "data", tmp_path / "once", tmp_path / "twice")
    )
    changed = {name for name in before if before[name] != after[name]}
    changed -= {"dataset.json", ".flamesynth-dataset.ledger"}
    assert changed == {
        f"images/{row['id']}.jpg" for row in manifest(project / "data") if row["boxes"]
    }
    assert all(again[name] == after[name] for name in changed)


def test_refine_refuses_other_inputs_by_name_and_takes_moved_ones(run, refused, project, tmp_path):
    shutil.copytree(project / "data", tmp_path / "data")
    shutil.copytree(project / "photos", tmp_path / "moved")
    job = ("refine", tmp_path / "data", "--out", tmp_path / "out", "--flames", project / "flames")
    assert "give --backgrounds" in refused(*job)
    name = manifest(project / "data")[0]["background"]
    (tmp_path / "moved" / name).rename(tmp_path / "aside.png")
    assert name in refused(*job, "--backgrounds", tmp_path / "moved")
    (tmp_path / "aside.png").rename(tmp_path / "moved" / "renamed.png")
    run(*job, "--backgrounds", tmp_path / "moved")
    assert len(manifest(tmp_path / "out")) == 20


def test_anyones_pictures_are_cut_paste_input_and_weights_pass_on_provenance(
    run, refused, tmp_path
):
    (image, mask), (negative, nothing) = night(), night(flames=())
    for name, picture in (("sub/labelled é", image), ("bare", image), ("negative", negative)):
        write_image(tmp_path / "in" / "images" / f"{name}.png", picture)
    write_mask(tmp_path / "in" / "masks" / "sub" / "labelled é.png", mask)
    write_mask(tmp_path / "in" / "masks" / "negative.png", nothing)
    tensors, about = read_tensors(Relighter("lgc").weights)
    write_tensors(tmp_path / "real.safetensors", tensors, {**about, "real_fire": "real"})
    run(
        "refine",
        tmp_path / "in",
        "--weights",
        tmp_path / "real.safetensors",
        "--out",
        tmp_path / "out",
    )
    rows = {row["id"]: row.get("mask") for row in manifest(tmp_path / "out")}
    assert rows == {"bare": "guessed", "negative": None, "sub/labelled é": None}
    assert np.array_equal(read_image(tmp_path / "out" / "images" / "negative.png"), negative)
    assert read_image(tmp_path / "out" / "images" / "bare.png").mean() > image.mean() + 1
    assert json.loads((tmp_path / "out" / "dataset.json").read_text())["real_fire"] == "real"
    assert "second halo" in refused("refine", tmp_path / "out", "--out", tmp_path / "again")


def test_a_videos_light_is_steadier_than_frame_by_frame(library, tmp_path):
    write_image(tmp_path / "yard.png", night((120, 160), ())[0])
    job = {
        "seconds": 1.2,
        "ignite_at": 0.2,
        "growth": 0,
        "site": Site((0.5, 0.7), 0.3),
        "blend": "cut",
    }
    plain = paste_video(library, tmp_path / "yard.png", tmp_path / "plain", **job)
    steady = refine(plain, tmp_path / "steady")
    assert tree(steady / "masks") == tree(plain / "masks") and (steady / "video.mp4").exists()
    frames, refined, masks = (
        np.array([read(path) for path in sorted(folder.iterdir())])
        for read, folder in (
            (read_image, plain / "images"),
            (read_image, steady / "images"),
            (read_mask, plain / "masks"),
        )
    )
    assert np.array_equal(refined[:5], frames[:5])
    single = np.array([Relighter()(*both) for both in zip(frames[5:], masks[5:], strict=True)])
    flicker = [
        np.abs(np.diff(each.astype(int), axis=0))[:, ~masks.any(axis=0)].mean()
        for each in (refined[5:], single)
    ]
    assert refined[-1].mean() > frames[-1].mean() + 1 and flicker[0] < 0.6 * flicker[1]
