import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from replication.datasets import image_files
from replication.datasets.image_files import ImageNetBatch
from replication.datasets.locations import Locations
from replication.datasets.pixels import decode
from replication.errors import BadInput, Unavailable


def test_every_kind_of_image_becomes_rgb_and_strays_are_passed_over(tmp_path):
    grey = Image.new("RGB", (8, 8), (100, 100, 100))
    (folder := tmp_path / "a class, café").mkdir()
    grey.convert("L").save(tmp_path / "grey.JPEG")
    grey.convert("CMYK").save(folder / "print.jpg")
    grey.convert("RGBA").save(folder / "alpha.PNG")
    grey.quantize().save(folder / "palette.gif")
    Image.fromarray(np.full((8, 8), 100 * 257, np.uint16)).save(folder / "deep.png")
    for stray in ("notes.txt", "._print.jpg", "Thumbs.db"):
        (folder / stray).write_text("not an image")

    for image in ImageNetBatch(5).load(Locations(tmp_path)).images():
        assert image.getpixel((4, 4)) == pytest.approx((100, 100, 100), abs=1)


def test_batches_are_disjoint_and_mix_the_classes(tmp_path):
    for number in range(40):
        (folder := tmp_path / "imagenet" / "val" / f"class{number // 10}").mkdir(
            parents=True, exist_ok=True
        )
        Image.new("RGB", (2, 2)).save(folder / f"{number}.png")
    first, second = (ImageNetBatch(10, batch).load(Locations(tmp_path)).files for batch in (0, 1))
    assert not first.keys() & second.keys()
    assert len({name.split("/")[0] for name in first}) > 2


def test_a_truncated_image_is_named(tmp_path):
    Image.effect_noise((64, 64), 50).save(path := tmp_path / "cut.jpg")
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(BadInput, match=r"cut\.jpg"):
        list(ImageNetBatch(1).load(Locations(tmp_path)).images())


GREYS = np.arange(256, dtype=np.uint8).reshape(16, 16)


def tiff(pixels):
    Image.fromarray(pixels).save(content := io.BytesIO(), "TIFF")
    return content.getvalue()


@pytest.mark.parametrize("deep", [GREYS.astype("float32") / 255, GREYS.astype("uint16") * 257])
def test_deep_pixels_with_a_known_white_are_their_8_bit_version(deep):
    assert np.array_equal(np.asarray(decode("a.tif", tiff(deep)))[..., 0], GREYS)


@pytest.mark.parametrize(
    "deep",
    [GREYS.astype("int32") * 257, GREYS.astype("float32"), np.full((2, 2), np.nan, "float32")],
)
def test_deep_pixels_of_unknown_scale_are_refused(deep):
    with pytest.raises(BadInput, match=r"a\.tif has \w+32 pixels.*which value is white"):
        decode("a.tif", tiff(deep))


def test_200_megapixels_are_refused_from_the_header_alone():
    Image.new("L", (1, 1)).save(small := io.BytesIO(), "PNG")
    header = b"IHDR" + struct.pack(">II", 20_000, 10_000) + small.getvalue()[24:29]
    claimed = small.getvalue()[:12] + header + struct.pack(">I", zlib.crc32(header))
    with pytest.raises(BadInput, match="limit of 178 megapixels"):
        decode("huge.png", claimed + small.getvalue()[33:])


def fill(root, *folders, count=2):
    for folder in folders:
        (root / folder).mkdir(parents=True, exist_ok=True)
        for number in range(count):
            Image.new("RGB", (2, 2)).save(root / folder / f"{number}.JPEG")


KAGGLE = "ILSVRC/Data/CLS-LOC"


@pytest.mark.parametrize(
    ("wanted", "others"),
    [
        (f"{KAGGLE}/val", [f"{KAGGLE}/train/n01440764", f"{KAGGLE}/test"]),
        (f"imagenet-object-localization-challenge/{KAGGLE}/val", ["imagenet-a"]),
        ("Data/CLS-LOC/val", ["Data/CLS-LOC/train/n01440764"]),
        ("ILSVRC2012_img_val", ["ILSVRC2012_img_train/n01440764", "ILSVRC2012_devkit_t12"]),
        ("imagenet/validation", ["imagenet/train", "coco/val2017"]),
        ("imagenet-sample", ["ILSVRC2012_devkit_t12", "holiday"]),
    ],
)
def test_the_validation_split_is_found_and_named(tmp_path, capsys, wanted, others):
    fill(tmp_path, wanted, *others)
    (tmp_path / "ILSVRC/Annotations/CLS-LOC/val").mkdir(parents=True)
    assert ImageNetBatch(2).load(Locations(tmp_path)).label == wanted
    assert str(tmp_path / wanted) in capsys.readouterr().err


def test_the_user_can_name_the_folder(tmp_path, monkeypatch):
    fill(tmp_path, "imagenet/val", "mine")
    monkeypatch.setenv("REPLICATION_IMAGENET", "mine")
    assert ImageNetBatch(2).load(Locations(tmp_path)).label == "mine"
    monkeypatch.setenv("REPLICATION_IMAGENET", "mien")
    with pytest.raises(BadInput, match="not a folder"):
        ImageNetBatch(2).load(Locations(tmp_path))


def test_a_folder_is_listed_once_for_all_its_batches(tmp_path, monkeypatch):
    fill(tmp_path, "imagenet/val", count=6)
    listed, real = [], image_files.list_images
    monkeypatch.setattr(image_files, "list_images", lambda at: listed.append(at) or real(at))
    for batch in range(3):
        ImageNetBatch(2, batch).load(Locations(tmp_path))
    assert listed == [tmp_path / "imagenet/val"]


def test_a_stray_picture_is_not_the_photographs_but_a_short_collection_is_an_error(tmp_path):
    fill(tmp_path, ".", count=1)
    with pytest.raises(Unavailable, match="photographs not found"):
        ImageNetBatch(16).load(Locations(tmp_path))
    fill(tmp_path, "holiday", count=11)
    with pytest.raises(BadInput, match="holds 12 images; 16 are needed"):
        ImageNetBatch(16).load(Locations(tmp_path))


def test_a_link_back_repeats_no_image(tmp_path):
    fill(tmp_path, "a")
    (tmp_path / "a" / "up").symlink_to(tmp_path)
    assert len(image_files.list_images(tmp_path)) == 2
