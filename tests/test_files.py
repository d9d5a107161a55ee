import numpy as np
import pytest
from helpers import iou, write_video
from PIL import Image
from pillow_heif import register_heif_opener

from synth_backend.datasets.backgrounds import Backgrounds
from synth_backend.datasets.formats.masks import read_mask
from synth_backend.datasets.images import read_image
from synth_backend.datasets.labelled import Dataset
from synth_backend.errors import InputError
from synth_backend.resizing import resized_mask
from synth_backend.storage.media import image_files, named_images

register_heif_opener()  # to save HEIC

MASK = np.zeros((40, 64), bool)
MASK[8:24, 16:56] = True
GREY = np.where(MASK, 200, 60).astype(np.uint8)


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("cmyk.jpg", Image.fromarray(GREY).convert("CMYK")),
        ("grey [1] é.JPG", Image.fromarray(GREY)),
        ("deep.png", Image.fromarray(GREY.astype(np.uint16) * 257)),
        ("palette.png", Image.fromarray(GREY).convert("P")),
        *(
            (f"a.{end}", Image.fromarray(GREY).convert("RGBA"))
            for end in ("png", "webp", "tif", "heic")
        ),
    ],
)
def test_images_in_any_mode_read_alike(tmp_path, name, image):
    image.save(tmp_path / name)
    (path,) = image_files(tmp_path)
    assert np.abs(read_image(path) - GREY[..., None].astype(int)).mean() < 4


def test_exif_orientation_is_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(GREY)).save(tmp_path / "a.jpg", exif=exif)
    assert iou(read_image(tmp_path / "a.jpg")[..., 0] > 128, MASK) == 1


def palette(colours, indices):
    image = Image.fromarray(indices.astype(np.uint8)).convert("P")
    image.putpalette(colours)
    return image


@pytest.mark.parametrize(
    ("name", "image"),
    [
        ("one.png", Image.fromarray(MASK.astype(np.uint8))),
        ("bits.png", Image.fromarray(MASK)),
        ("deep.png", Image.fromarray(MASK.astype(np.uint16) * 65535)),
        ("red.png", Image.fromarray((MASK[..., None] * [128, 0, 0]).astype(np.uint8))),
        ("red.jpg", Image.fromarray((MASK[..., None] * [255, 0, 0]).astype(np.uint8))),
        ("cut-out.png", Image.fromarray((MASK[..., None] * [0, 0, 0, 255]).astype(np.uint8))),
        ("voc.png", palette([0, 0, 0, 128, 0, 0], MASK)),
        ("black-second.png", palette([255, 255, 255, 0, 0, 0], ~MASK)),
        ("no-black.png", palette([68, 1, 84, 253, 231, 36], MASK)),
    ],
)
def test_masks_in_any_form_read_alike(tmp_path, name, image):
    image.save(tmp_path / name)
    assert iou(read_mask(tmp_path / name), MASK) > 0.99


def test_a_mask_of_floats_below_one_is_not_empty(tmp_path):
    Image.fromarray(MASK * np.float32(0.9)).save(tmp_path / "mask.tiff")
    assert (read_mask(tmp_path / "mask.tiff") == MASK).all()


def test_a_mask_with_two_classes_is_refused(tmp_path):
    Image.fromarray((MASK * np.where(np.arange(64) < 30, 1, 2)).astype(np.uint8)).save(
        tmp_path / "a.png"
    )
    with pytest.raises(InputError, match=r"a\.png.*1 and 2"):
        read_mask(tmp_path / "a.png")


@pytest.mark.parametrize("size", [(16, 10), (24, 15), (128, 80), (200, 125)])
def test_resizing_a_mask_does_not_shift_it(size):
    rows, columns = np.nonzero(resized_mask(MASK, size))
    centre = (columns.mean() + 0.5) / size[0], (rows.mean() + 0.5) / size[1]
    assert centre == pytest.approx((36 / 64, 16 / 40), abs=0.3 / size[1])


def test_folders_keep_equal_stems_apart_and_skip_litter(tmp_path):
    for name in ("a/x.png", "b/x.png", "b/x.jpg", "._x.jpg", ".DS_Store", "Thumbs.db", "notes.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert set(named_images(tmp_path)) == {"a/x", "b/x.png", "b/x.jpg"}


def test_a_foreign_dataset_needs_a_fitting_mask_for_each_image(tmp_path):
    for name, picture in (
        ("images/a.jpg", GREY),
        ("masks/a_mask.png", MASK.T),
        ("images/b.png", GREY),
    ):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(picture).save(tmp_path / name)
    with pytest.raises(InputError, match=r"b\.png needs exactly one mask"):
        Dataset.open(tmp_path)
    (tmp_path / "images/b.png").unlink()
    dataset = Dataset.open(tmp_path)
    assert (dataset.real_fire, dataset.synthetic) == ("unknown", False)
    with pytest.raises(InputError, match=r"a_mask\.png is 40x64"):
        dataset.examples["a"].read()


def test_near_duplicates_share_a_group(backgrounds, tmp_path):
    first, other = (Image.open(backgrounds / name) for name in ("1.png", "3.png"))
    first.save(tmp_path / "a.png")
    first.resize((200, 150)).save(tmp_path / "b.jpg", quality=40)
    first.transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(tmp_path / "c.png")
    other.save(tmp_path / "d.png")
    scanned = Backgrounds.scan(tmp_path)
    group = {scanned.name(key)[0]: leader for key, leader in scanned.groups.items()}
    assert group["a"] == group["b"] == group["c"] != group["d"]


def test_a_videos_frames_are_found_by_seeking(tmp_path):
    frames = [np.full((32, 32, 3), 6 * n, np.uint8) for n in range(40)]
    scanned = Backgrounds.scan(write_video(tmp_path / "a.mp4", frames))
    assert [round(scanned.read(key).mean() / 6) for key in scanned.ids[::7]] == list(
        range(0, 40, 7)
    )
