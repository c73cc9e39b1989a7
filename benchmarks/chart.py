"""Draws the speed-ups in the `--json` files of the benchmarks, with a panel for each suite.

python -m benchmarks.chart docs/images/kernels.svg kernels.json
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

import matplotlib.pyplot as plt

TICKS = (0.5, 1, 2, 4, 8, 16, 32)


def draw(axes, title, rows):
    ratios = [row["speed_up"] for row in rows]
    labels = [f"{row['name']}, {row['size']}" for row in rows]
    colours = ["#2a7ab0" if ratio >= 1 else "#c4553b" for ratio in ratios]
    bars = axes.barh(labels, [ratio - 1 for ratio in ratios], left=1, color=colours)
    axes.bar_label(bars, [f"{ratio:.2f}" for ratio in ratios], padding=2)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.axvline(2, color="grey", linewidth=0.8, linestyle=":")
    axes.set_xscale("log")
    axes.set_xticks(TICKS, [f"{tick}x" for tick in TICKS])
    axes.minorticks_off()
    axes.set(xlim=(min(0.7, 0.75 * min(ratios)), 1.5 * max(2, *ratios)), ylim=(len(rows), -1))
    axes.set_title(f"{title}: {geometric_mean(ratios):.2f}x the best peer")
    axes.spines[["top", "right"]].set_visible(False)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chart", description=__doc__)
    parser.add_argument("picture", type=Path)
    parser.add_argument("reports", type=Path, nargs="+")
    options, suites = parser.parse_args(), defaultdict(list)
    for path in options.reports:
        for row in json.loads(path.read_text())["rows"]:
            if row["speed_up"] and row["name"] != "empty":
                suites[f"{path.stem}, {row['suite']}"].append(row)
    plt.rcParams.update({"font.size": 8, "svg.fonttype": "none", "svg.hashsalt": ""})
    size = 4.2 * len(suites), 0.8 + 0.17 * max(map(len, suites.values()))
    figure, panels = plt.subplots(1, len(suites), figsize=size, squeeze=False, layout="constrained")
    for axes, (title, rows) in zip(panels[0], suites.items(), strict=True):
        draw(axes, title, rows)
    figure.savefig(options.picture, metadata={"Date": None})


if __name__ == "__main__":
    main()
