"""How long the designer takes from a move of a slider or a term's corner to the updated page.

Needs Chromium and its driver. Run as `python benchmarks/explorer.py [FILE...]`.
"""

import sys
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from browsing import Page, chromium, serving
from places import SAMPLES, WORKLOADS

NAMES = ("gaussian-125", "tsk-32", "mamdani-3125")
FILES = sys.argv[1:] or [SAMPLES / "pendulum.fml", *(WORKLOADS / f"{name}.fml" for name in NAMES)]
MOVES = 60

# With three inputs or more, the last slider changes the whole surface too. An arrow key that is
# held on a corner sends the same requests as a drag.
TIME_MOVES = """
const [what, shares, done] = arguments;
const moves = {
  slider(share) {
    const slider = [...document.querySelectorAll("[type=range]")].at(-1);
    slider.value = Number(slider.min) + share * (slider.max - slider.min);
    slider.dispatchEvent(new Event("input"));
  },
  corner(_, at) {
    const key = at % 2 ? "ArrowRight" : "ArrowLeft";
    const handle = [...document.querySelectorAll(".handle")].at(-1);
    handle.dispatchEvent(new KeyboardEvent("keydown", { key }));
  },
};
(async () => {
  const times = [];
  for (const [at, share] of shares.entries()) {
    await new Promise((go) => requestAnimationFrame(() => setTimeout(go)));
    const drawn = new Promise((go) => document.addEventListener("viewer-drawn", go));
    const start = performance.now();
    moves[what](share, at);
    await drawn;
    document.body.offsetHeight; // the layout counts too
    times.push(performance.now() - start);
  }
  done(times);
})();
"""


def cpu_seconds(browser) -> np.ndarray:
    """So far, of the page's main thread and of this process, which holds the server."""
    metrics = browser.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
    page = next(metric["value"] for metric in metrics if metric["name"] == "TaskDuration")
    return np.array([page, time.process_time()])


def main() -> None:
    shares = np.random.default_rng(0).random(MOVES).tolist()
    print("milliseconds          median  95th centile  page CPU  server CPU")
    with chromium() as browser:
        page = Page(browser)
        browser.set_script_timeout(300)
        browser.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})
        for path in map(Path, FILES):
            with serving(path) as url:
                browser.get(url)
                page.find("canvas")
                for what, tab in (("slider", "Explore"), ("corner", "Variables")):
                    page.click(f"#tab-{tab}")
                    browser.execute_async_script(TIME_MOVES, what, shares)  # loads the kernels
                    before = cpu_seconds(browser)
                    times = browser.execute_async_script(TIME_MOVES, what, shares)
                    own, server = (cpu_seconds(browser) - before) * 1000 / MOVES
                    median, slow = np.percentile(times, [50, 95])
                    row = f"{median:7.1f} {slow:13.1f} {own:9.1f} {server:11.1f}"
                    print(f"{path.stem:13} {what} {row}")


if __name__ == "__main__":
    main()
