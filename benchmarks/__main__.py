"""All benchmarks. Each part runs in its own process, since they tune the allocator."""

import subprocess
import sys

for part in (
    ["good_model"],
    ["steps", "--sweep"],
    ["attention"],
    ["folds"],
    ["models"],
    ["studies"],
    ["tables"],
    ["cohorts"],
    ["outcomes"],
    ["hyperlinks"],
    ["clouds"],
    ["search"],
    ["suite"],
    ["suite", "lung", "kidney", "--authors"],
    ["verdicts"],
    ["verdicts", "--others"],
    ["gpu"],
):
    subprocess.run([sys.executable, "-m", f"benchmarks.{part[0]}", *part[1:]], check=True)
