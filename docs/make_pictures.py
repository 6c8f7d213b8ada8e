"""Draw the pictures in docs/pictures from the samples. Run as `python docs/make_pictures.py`.

The picture of the rule viewer needs Chromium and its driver.
"""

import io
import sys
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image
from selenium.webdriver import Keys
from selenium.webdriver.support.wait import WebDriverWait

import fmltool

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from browsing import chromium, serving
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
        browser.set_window_size(1200, 640)
        browser.get(url)
        wait = WebDriverWait(browser, 120)
        fields = wait.until(lambda _: browser.find_elements("css selector", "[type=number]"))
        for field, value in zip(fields, VALUES.values(), strict=True):
            field.send_keys(Keys.CONTROL, "a", Keys.NULL, str(value), Keys.TAB)
        answer = f"{system(VALUES)['tip']:.6g}"
        wait.until(lambda _: browser.find_element("tag name", "output").text == answer)
        wait.until(lambda _: browser.find_elements("tag name", "canvas"))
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
