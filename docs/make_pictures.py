"""Draw the pictures in docs/pictures from the samples. Run as `python docs/make_pictures.py`.

The picture of the designer needs Chromium and its driver.
"""

import io
import sys
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

import fmltool

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from browsing import Page, chromium, serving
from places import ROOT, SAMPLES

VALUES = {"food": 6, "service": 7}


def keep(name: str, png: bytes) -> None:
    """Save with a palette, which makes the file several times smaller."""
    picture = Image.open(io.BytesIO(png)).convert("RGB")
    picture = picture.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    picture.save(ROOT / "docs" / "pictures" / f"{name}.png", optimize=True)


def drawn(figure: Figure) -> bytes:
    stream = io.BytesIO()
    figure.savefig(stream, format="png", dpi=100)
    return stream.getvalue()


def screenshot(system: fmltool.System) -> bytes:
    with serving(system.file) as url, chromium() as browser:
        page = Page(browser)
        browser.set_window_size(1280, 940)
        browser.get(url)
        page.click("#tab-Variables")
        page.click(".list button", "service")
        page.click(".chips button", "good")
        for name, value in VALUES.items():
            page.fill(f"#input-{name}", value)
        page.shows("output", f"{system(VALUES)['tip']:.6g}")
        page.click("#handle-2")
        return browser.get_screenshot_as_png()


def main() -> None:
    tipper = fmltool.load(SAMPLES / "tipper.fml")
    tuned = fmltool.learn(SAMPLES / "tipper.csv", system=tipper).system
    keep("inference", drawn(tipper.plot(VALUES)))
    keep("surface", drawn(tipper.plot(surface=["food", "service"])))
    keep("tuned", drawn(tuned.plot(original=tipper)))
    keep("explorer", screenshot(tipper))


if __name__ == "__main__":
    main()
