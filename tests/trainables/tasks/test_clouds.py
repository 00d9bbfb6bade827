import shutil
import tracemalloc

import numpy as np
import pytest

from trainables.data.preprocessing import prepare
from trainables.errors import InputError
from trainables.tasks import TASKS, modelnet

# Two squares, far apart: one has three times the area of the other.
SQUARES = b"OFF\n8 4 0\n0 0 0\n1 0 0\n1 1 0\n0 1 0\n0 0 9\n3 0 9\n3 1 9\n0 1 9\n3 0 1 2\n3 0 2 3\n3 4 5 6\n3 4 6 7\n"


def load(name, path, **options):
    return TASKS[name](path=path, **options).load(np.random.default_rng(0))


def write_npz(path, shapes=240, points=5, classes=4):
    labels, is_test = np.arange(shapes) % classes, np.arange(shapes) >= shapes * 0.8
    clouds = np.random.default_rng(0).random((shapes, points, 3), np.float32).astype(np.float16)
    np.savez(path, points=clouds, labels=labels, is_test=is_test)
    return path


def assert_scenes(name, path):
    data, stored = load(name, path, examples=200), dict(np.load(path))
    scenes = data.sets.members.reshape(-1, 10)
    kinds = [stored["labels"][scene].tolist() for scene in scenes]
    said = [data.classes[int(target)] for target in data.targets]
    if name == "cloud_anomaly":
        assert said == [{10: "no anomaly", 9: "anomaly"}[max(map(kind.count, kind))] for kind in kinds]
        assert data.targets.mean() == pytest.approx(0.5, abs=0.07)
    else:
        assert said == [str(len(set(kind))) for kind in kinds]
    train, validation, test = (set(scenes[split].flat) for split in (data.train, data.validation, data.test))
    assert not train & validation and stored["is_test"][list(test)].all()
    assert not stored["is_test"][list(train | validation)].any()
    first, end = data.sets.member_offsets[7:9]
    np.testing.assert_array_equal(data.sets.reals[first:end], stored["points"][7])


@pytest.mark.parametrize("name", ["cloud_anomaly", "cloud_label_count"])
def test_scenes_have_their_labels_and_share_no_shape_between_splits(name, tmp_path):
    assert_scenes(name, write_npz(tmp_path / "shapes.npz"))


@pytest.mark.parametrize("name", ["cloud_anomaly", "cloud_label_count"])
def test_scenes_of_modelnet10(name, study_data):
    assert_scenes(name, modelnet.find("modelnet10"))


@pytest.mark.slow
def test_a_task_of_the_papers_size_fits_in_a_gigabyte(tmp_path):
    path = write_npz(tmp_path / "shapes.npz", 12_311, 2000, 40)
    tracemalloc.start()
    try:
        sets = prepare(load("cloud_anomaly", path)).data.sets
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert sets.elements().sum() == 5000 * 10 * 2000
    assert peak + sets.reals.nbytes < 1e9  # the object store holds one more copy


@pytest.mark.parametrize(
    "content",
    [
        SQUARES,
        SQUARES.replace(b"OFF\n", b"OFF"),
        SQUARES.replace(b"\n", b"\r\n\r\n"),
        SQUARES.replace(b"\n", b"\n# c\n", 2),
    ],
)
def test_a_mesh_is_sampled_by_area(content):
    points = modelnet.surface_points(content, np.random.default_rng(0))
    large = points[points[:, 2] > 0]
    assert len(large) / len(points) == pytest.approx(0.75, abs=0.03)
    assert large[:, 0].std() / np.ptp(large[:, 0]) == pytest.approx(12**-0.5, rel=0.04)  # uniform along its side
    assert np.linalg.norm(points, axis=1).max() == pytest.approx(1) and np.allclose(points.mean(0), 0)


def test_the_publishers_meshes_are_read_joined_header_and_all(study_data):
    ten, forty = (modelnet.read(study_data / "modelnet/off" / name) for name in ("ModelNet10", "ModelNet40"))
    assert forty.labels.tolist() == [0, 1, 1, 1, 2, 2] and forty.points.shape == (6, 2000, 3)
    np.testing.assert_array_equal(ten.points[:2], forty.points[1:3])  # the same two bathtubs, under either header


@pytest.fixture
def meshes(tmp_path):
    for name in (
        f"{top}/{c}/{s}/{i}.off" for top in ["Net"] for c in "ab" for s in ("train", "test") for i in range(3)
    ):
        for path in (tmp_path / "m" / name, tmp_path / "m/__MACOSX" / name.replace("/0.", "/._0.")):
            if "__MACOSX" not in path.parts or path.name.startswith("."):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(b"junk" if path.name.startswith(".") else SQUARES)
    return tmp_path / "m"


def test_an_archive_gives_what_its_folder_gives(meshes):
    archive = meshes.with_name(shutil.make_archive(meshes, "zip", meshes).rpartition("/")[2])
    folder, zipped = (load("cloud_anomaly", path, examples=10, points=50) for path in (meshes, archive))
    assert folder.fingerprint() == zipped.fingerprint()
    assert folder.sets.reals.shape == (12 * 50, 3)


@pytest.mark.parametrize("content", [SQUARES[:60], SQUARES.replace(b"3 0 1 2", b"3 0 1 99"), b"OFF\n", b"\xff"])
def test_a_broken_mesh_is_named(meshes, content):
    (meshes / "Net/b/test/1.off").write_bytes(content)
    with pytest.raises(InputError, match=r"Net/b/test/1\.off is not an OFF mesh"):
        modelnet.read(meshes)
