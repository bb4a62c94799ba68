import numpy as np
import pytest
from PIL import Image

from replication.datasets.image_files import ImageNetBatch
from replication.datasets.locations import Locations
from replication.errors import BadInput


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
    with pytest.raises(BadInput, match="holds 5 images; 6 are needed"):
        ImageNetBatch(6).load(Locations(tmp_path))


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
