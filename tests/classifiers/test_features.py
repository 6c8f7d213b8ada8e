import csv
import itertools

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import fmltool
from fmltool.cli import main
from fmltool.learning import images
from fmltool.learning.images import fourier_magnitudes, lowest_frequencies, read_grey

PIXELS = np.random.default_rng(0).integers(0, 256, (12, 10), dtype=np.uint8)


def put(path, pixels=PIXELS, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def features(folder, count=6):
    out = folder / ".table.csv"
    run = CliRunner().invoke(
        main, ["features", str(folder), "--fourier", str(count), "-o", str(out)]
    )
    assert run.exit_code == 0 or (run.exit_code == 1 and run.stderr.startswith("error: "))
    lines = out.read_text(encoding="utf-8").splitlines() if out.exists() else []
    return run, list(csv.DictReader(lines))


def test_magnitudes_are_those_of_the_lowest_frequencies():
    pairs = [(0, 0), (0, 1), (1, 0), (-1, 1), (1, 1), (0, 2), (2, 0)]
    spectrum = np.abs(np.fft.fft2(PIXELS)) / PIXELS.size
    np.testing.assert_allclose(fourier_magnitudes(PIXELS * 1.0, 7), [spectrum[p] for p in pairs])


@pytest.mark.parametrize(("height", "width"), list(itertools.product((1, 4, 5), repeat=2)))
def test_each_conjugate_pair_comes_once(height, width):
    listed = [
        frozenset({(u % height, v % width), (-u % height, -v % width)})
        for u, v in lowest_frequencies(height, width, 100)
    ]
    assert len(set(listed)) == len(listed)
    assert len(frozenset.union(*listed)) == height * width


def test_a_folder_of_images_becomes_a_classifier(tmp_path):
    random, stripes = np.random.default_rng(0), 100 + 80 * np.sin(np.arange(12) * np.pi / 6)
    for label, pattern in (("01", stripes), ("02", stripes[:, None])):
        for name in ("1.pgm", "2.png", "10.JPG", "11.jpeg"):
            put(tmp_path / label / name, np.uint8(pattern + random.uniform(0, 30, (12, 12))))
    run, rows = features(tmp_path)
    assert list(rows[0]) == ["file", "f_0_0", "f_0_1", "f_1_0", "f_m1_1", "f_1_1", "f_0_2", "class"]
    assert [row["file"] for row in rows[:3]] == ["01/1.pgm", "01/2.png", "01/10.JPG"]
    assert (run.stdout, [row["class"] for row in rows]) == ("", ["01"] * 4 + ["02"] * 4)
    with pytest.warns(fmltool.FmlWarning, match="'file' names files"):
        result = fmltool.learn(tmp_path / ".table.csv")
    assert result.system.outputs[0].classes.labels == ("01", "02")
    assert result.scores["train"]["after"]["class"].accuracy == 1


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("deep.png", PIXELS.astype(np.uint16) * 257),
        ("deep.pgm", PIXELS.astype(np.uint16) * 257),
        ("colour.png", np.dstack([PIXELS] * 3)),
        ("ink.png", np.dstack([0 * PIXELS] * 3 + [255 - PIXELS])),
    ],
)
def test_the_way_of_saving_does_not_change_the_grey_levels(name, pixels, tmp_path):
    np.testing.assert_allclose(read_grey(put(tmp_path / name, pixels)), PIXELS, atol=1e-9)


def test_a_photograph_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # the orientation tag: turn right
    assert (read_grey(put(tmp_path / "turned.png", np.rot90(PIXELS), exif=exif)) == PIXELS).all()


def test_a_faulty_tag_does_not_stop_the_turning(tmp_path):
    exif = Image.Exif()
    exif[0x0112], exif[0x010F] = 6, "maker"
    text_as_resolution = exif.tobytes().replace(b"\x01\x0f", b"\x01\x1a")
    assert read_grey(put(tmp_path / "odd.jpg", exif=text_as_resolution)).shape == (10, 12)


def test_the_odd_size_is_named_even_if_it_comes_first(tmp_path):
    for name, pixels in (("1", PIXELS[:5]), ("2", PIXELS), ("3", PIXELS)):
        put(tmp_path / "a" / f"{name}.png", pixels)
    run, rows = features(tmp_path)
    assert "1.png: is 10 x 5 pixels, where the usual size is 10 x 12" in run.stderr
    assert not rows


@pytest.mark.parametrize("suffix", ["pgm", "png", "jpg"])
@pytest.mark.parametrize("kept", [0, 8, 100])
def test_a_damaged_image_is_named(suffix, kept, tmp_path):
    path = put(tmp_path / "a" / f"cut.{suffix}")
    path.write_bytes(path.read_bytes()[:kept])
    assert f"cut.{suffix}: cannot be read as an image" in features(tmp_path)[0].stderr


def test_a_huge_image_is_refused_by_its_header(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "a/huge.pgm").write_bytes(b"P5 8000 8000 255 ")
    assert f"huge.pgm: has more than {images.MOST_PIXELS:,} pixels" in features(tmp_path)[0].stderr


def test_other_files_are_left_out_and_loose_images_have_no_class(tmp_path):
    for name in ("a/1.png", "new.png"):
        put(tmp_path / name)
    for name in ("README", "a/._1.png", "a/Thumbs.db", "a/2.heic"):
        (tmp_path / name).write_text("no image")
    run, rows = features(tmp_path)
    assert [(row["file"], row["class"]) for row in rows] == [("a/1.png", "a"), ("new.png", "")]
    left_out, loose, _ = run.stderr.splitlines()
    assert left_out.endswith(": a/2.heic")
    assert loose.endswith("no class: new.png")


def test_refusals(tmp_path):
    assert "cannot be read as a folder" in features(tmp_path / "absent")[0].stderr
    assert "holds no images" in features(tmp_path)[0].stderr
    put(tmp_path / "a/1.png")
    assert "have 62 frequencies, not 63" in features(tmp_path, 63)[0].stderr
