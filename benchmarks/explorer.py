"""How long the rule viewer takes from a move of a slider to the updated page.

Needs Chromium and its driver. Run as `python benchmarks/explorer.py [WORKLOAD...]`.
"""

import sys
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from browsing import chromium, serving
from places import WORKLOADS

NAMES = sys.argv[1:] or ["mamdani-3", "gaussian-125", "tsk-32", "mamdani-3125"]
MOVES = 60

# Moves the last slider. With three inputs or more, that changes the whole surface too.
TIME_MOVES = """
const [shares, done] = arguments;
const next = (name) => new Promise((go) => document.addEventListener(name, go, { once: true }));
const laidOut = async (name) => (await next(name), document.body.offsetHeight, performance.now());
(async () => {
  while (!document.querySelector("canvas")) await new Promise((resolve) => setTimeout(resolve, 50));
  const slider = [...document.querySelectorAll("[type=range]")].at(-1);
  const times = [];
  for (const share of shares) {
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    const shown = Promise.all([laidOut("inference-shown"), laidOut("surface-shown")]);
    const start = performance.now();
    slider.value = Number(slider.min) + share * (slider.max - slider.min);
    slider.dispatchEvent(new Event("input"));
    times.push(Math.max(...(await shown)) - start);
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
    print("milliseconds   median  95th centile  page CPU  server CPU")
    with chromium() as browser:
        browser.set_script_timeout(300)
        browser.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})
        for path in [WORKLOADS / f"{name}.fml" for name in NAMES]:
            with serving(path) as url:
                browser.get(url)
                browser.execute_async_script(TIME_MOVES, shares[:3])  # loads the kernels
                before = cpu_seconds(browser)
                times = browser.execute_async_script(TIME_MOVES, shares)
                page, server = (cpu_seconds(browser) - before) * 1000 / MOVES
            median, slow = np.percentile(times, [50, 95])
            print(f"{path.stem:13} {median:7.1f} {slow:13.1f} {page:9.1f} {server:11.1f}")


if __name__ == "__main__":
    main()
