"""Pictures of the elements' contributions, each at its coordinates."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from trainables.errors import InputError
from trainables.storage import building, file_name

if TYPE_CHECKING:
    import pandas as pd

INCHES, DOTS_PER_INCH, MOST_ABREAST = 6, 150, 3
SATURATED = 0.01  # This share of all elements lies beyond the ends of the colour scale.


def require_coordinates(present: bool) -> None:
    if not present:
        raise InputError("a heat map needs coordinates: coords in the arrays' files, or the task's option coordinates")


def draw(elements: "pd.DataFrame", folder: Path) -> list[Path]:
    """Write a PNG for each example and target, with a panel for each file or section, all on one colour scale."""
    from tqdm import tqdm

    require_coordinates("x" in elements)
    placed, paths = elements.dropna(subset=["x", "y"]), []
    reach = float(placed.contribution.abs().quantile(1 - SATURATED)) or 1.0
    keys = [placed.iloc[:, 0], *([placed.target_name] if "target_name" in placed else [])]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for names, rows in tqdm(placed.groupby(keys), "Drawing", unit=" maps", delay=2, leave=False):
            title = " ".join(map(str, names))
            paths.append(folder / f"{file_name(title)}.png")
            with building(paths[-1]) as partial:
                _figure(title, rows, reach).savefig(partial, format="png", pil_kwargs={"compress_level": 1})
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from error
    return paths


def _figure(title: str, rows: "pd.DataFrame", reach: float) -> Any:
    from matplotlib.figure import Figure

    within = list(rows.columns[1 : list(rows.columns).index("row")])  # the file, the member set, both or neither
    panels = list(rows.groupby(within)) if within else [((), rows)]
    across = min(len(panels), MOST_ABREAST)
    down = math.ceil(len(panels) / across)
    figure = Figure((INCHES * across + 1, INCHES * down), DOTS_PER_INCH)
    figure.subplots_adjust(left=0.12 / across, right=1 - 0.08 / across, bottom=0.06 / down, top=1 - 0.12 / down)
    figure.suptitle(title[:100], parse_math=False)
    for number, (name, own) in enumerate(panels, 1):
        axes = figure.add_subplot(down, across, number, facecolor="#c8c8c8", aspect="equal")
        own = own.iloc[own.contribution.abs().argsort()]  # The strongest are drawn last.
        squares = axes.add_collection(_squares(own[["x", "y"]].to_numpy(), own.contribution.to_numpy(), reach))
        axes.autoscale_view()
        axes.invert_yaxis()  # as in an image
        axes.set_title(" ".join(map(str, name))[:70], fontsize=8, parse_math=False)
    figure.colorbar(squares, ax=figure.axes, label="contribution", extend="both", fraction=0.06 / across)
    return figure


def _squares(points: np.ndarray, values: np.ndarray, reach: float) -> Any:
    """A square is as wide as the usual distance between neighbours, so that the patches of a slide form tiles."""
    from matplotlib.collections import PolyCollection
    from scipy.spatial import KDTree

    distinct = np.unique(points, axis=0)
    side = np.median(KDTree(distinct).query(distinct[:: len(distinct) // 2000 + 1], [2])[0]) if distinct[1:].size else 1
    side = max(side, np.ptp(points, axis=0).max() / (INCHES * DOTS_PER_INCH / 2))
    corners = points[:, None] + side * np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    return PolyCollection(corners, array=values, cmap="RdBu_r", clim=(-reach, reach), antialiased=False, linewidth=0)
