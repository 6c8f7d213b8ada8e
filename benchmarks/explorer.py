"""How long the rule viewer takes from a move of a slider to the updated page.

Needs Chromium and its driver. Run as `python benchmarks/explorer.py`.
"""

import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from browsing import chromium, serving
from places import WORKLOADS

MOVES = 200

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


def main() -> None:
    shares = np.random.default_rng(0).random(MOVES).tolist()
    print(f"{'workload':14} {'median ms':>10} {'95th centile':>13}")
    with chromium() as browser:
        browser.set_script_timeout(300)
        for path in sorted(WORKLOADS.glob("*.fml")):
            with serving(path) as url:
                browser.get(url)
                times = browser.execute_async_script(TIME_MOVES, shares)
            print(f"{path.stem:14} {np.median(times):10.1f} {np.percentile(times, 95):13.1f}")


if __name__ == "__main__":
    main()
