"""Load labelled shapes as point clouds, from an .npz of clouds or from an archive or folder of OFF meshes."""

import hashlib
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

import numpy as np

from trainables.errors import InputError
from trainables.tasks.downloads import Source, cached, present

Collection = Literal["modelnet10", "modelnet40"]
SOURCES = {
    "modelnet10": Source(
        "modelnet/ModelNet10.zip",
        "http://3dvision.princeton.edu/projects/2014/3DShapeNets/ModelNet10.zip",
        "9d8679435fc07d1d26f13009878db164a7aa8ea5e7ea3c8880e42794b7307d51",
    ),
    "modelnet40": Source(
        "modelnet/ModelNet40.zip",
        "http://modelnet.cs.princeton.edu/ModelNet40.zip",
        "42dc3e656932e387f554e25a4eb2cc0e1a1bd3ab54606e2a9eae444c60e536ac",
    ),
}
MOST_POINTS = 2000


@dataclass(frozen=True)
class Shapes:
    points: np.ndarray  # [shapes, points, 3] float16, each cloud in the unit ball
    labels: np.ndarray
    is_test: np.ndarray


def find(collection: Collection) -> Path:
    """Return the path of a local archive, folder or .npz of the collection. Download it if there is none."""
    source = SOURCES[collection]
    return present(source.name, source.name.removesuffix(".zip"), f"modelnet/{collection}_1024.npz") or source.fetch()


def read(path: Path) -> Shapes:
    try:
        if path.suffix.lower() == ".npz":
            with np.load(path) as stored:
                shapes = Shapes(stored["points"], stored["labels"], stored["is_test"].astype(bool))
            if shapes.points.ndim != 3 or not len(shapes.points) == len(shapes.labels) == len(shapes.is_test):
                raise ValueError("expected points as [shapes, points, coordinates], and a label for each shape")
            if not np.isfinite(shapes.points).all():
                raise ValueError("a coordinate is not finite")
            return shapes
        if path.is_dir():
            listing = {file.as_posix(): (file.stat().st_size, file.stat().st_mtime_ns) for file in path.rglob("*")}
            return _sample_meshes(path, listing)
        with zipfile.ZipFile(path) as archive:
            listing = {entry.filename: (entry.file_size, entry.CRC) for entry in archive.infolist()}
            return _sample_meshes(archive, listing)
    except (KeyError, ValueError, OSError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: {error}") from error


def _sample_meshes(container: Path | zipfile.ZipFile, listing: dict[str, tuple[int, int]]) -> Shapes:
    """Sample a point cloud from each mesh, with caching.

    `listing` maps each file's name to its size and its modification time or checksum, which show if it has changed.
    """
    meshes = sorted((name for name in map(PurePosixPath, listing) if _is_mesh(name)), key=lambda name: name.parts[-3:])
    if not meshes:
        raise ValueError("it holds no meshes laid out as CLASS/train/NAME.off and CLASS/test/NAME.off")

    def compute() -> dict[str, np.ndarray]:
        from tqdm import tqdm

        points = np.empty((len(meshes), MOST_POINTS, 3), np.float16)
        for i, name in enumerate(tqdm(meshes, "Sampling meshes", leave=False, disable=None)):
            content = Path(name).read_bytes() if isinstance(container, Path) else container.read(str(name))
            try:
                points[i] = surface_points(content, np.random.default_rng(zlib.crc32(name.name.encode())))
            except (ValueError, IndexError) as error:
                raise ValueError(f"{name} is not an OFF mesh of triangles with a surface ({error})") from error
        return {"points": points}

    digest = hashlib.sha256(repr([(name, listing[str(name)]) for name in meshes]).encode()).hexdigest()[:16]
    labels = np.unique([name.parts[-3] for name in meshes], return_inverse=True)[1]
    is_test = np.array([name.parts[-2] == "test" for name in meshes])
    return Shapes(cached(f"clouds-{digest}", compute)["points"], labels, is_test)


def _is_mesh(name: PurePosixPath) -> bool:
    """Return whether this is CLASS/train/NAME.off or CLASS/test/NAME.off, and not a hidden copy that macOS added."""
    laid_out = len(name.parts) > 2 and name.parts[-2] in ("train", "test")
    return laid_out and name.suffix.lower() == ".off" and not name.name.startswith(".")


def surface_points(content: bytes, rng: np.random.Generator) -> np.ndarray:
    """Sample points uniformly from the surface of an OFF mesh, then centre them and scale them into the unit ball."""
    # Some of ModelNet's files have the counts on the first line, as in "OFF700 664 0".
    text = content.decode("utf-8-sig").lstrip().removeprefix("OFF")
    header, *lines = (line for line in text.splitlines() if line.strip() and not line.lstrip().startswith("#"))
    vertices, faces = map(int, header.split()[:2])
    if min(vertices, faces) < 1 or len(lines) < vertices + faces:
        raise ValueError(f"its header promises {vertices} vertices and {faces} faces")
    face_rows = np.loadtxt(lines[vertices : vertices + faces], np.int64, usecols=range(4), ndmin=2)
    if (face_rows[:, 0] != 3).any() or (face_rows < 0).any():
        raise ValueError("a face is no triangle")
    corners = np.loadtxt(lines[:vertices], usecols=range(3), ndmin=2)[face_rows[:, 1:]]
    areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1)
    if not 0 < areas.sum() < np.inf:
        raise ValueError(f"its area is {areas.sum() / 2}")
    chosen = corners[rng.choice(faces, MOST_POINTS, p=areas / areas.sum())]
    points = (rng.dirichlet(np.ones(3), MOST_POINTS)[..., None] * chosen).sum(1)
    points -= points.mean(0)
    return points / np.linalg.norm(points, axis=1).max()
