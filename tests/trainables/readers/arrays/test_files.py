import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch

from tests.trainables.readers.cohorts import SAVERS, WIDTH, cohort, coordinates, load, save
from trainables.data.preprocessing import prepare
from trainables.errors import InputError
from trainables.readers.arrays import files

SLIDES, LABELS = cohort()


@pytest.fixture
def task(tmp_path):
    return save(tmp_path, SLIDES, LABELS)


@pytest.mark.parametrize("form", SAVERS)
def test_every_form_gives_the_same_data(form, task, tmp_path):
    other = save(tmp_path / "other", SLIDES, LABELS.sample(frac=1, random_state=0), form)
    assert load(**other).fingerprint() == load(**task).fingerprint()


def test_each_element_is_the_row_that_its_origin_names_scaled_by_the_training_examples(task):
    data = load(**task, attributes=("age",))
    origins, owners = data.origins, np.arange(40).repeat(data.sets.elements())
    raw = np.array([SLIDES[origins.files[file]][row] for file, row in zip(origins.file, origins.row, strict=True)])
    raw = np.column_stack([LABELS.groupby("case_id").age.first()[data.names[owners]], raw])
    trained = raw[np.isin(owners, data.train)]
    rows = np.random.default_rng(0).permutation(len(raw))
    np.testing.assert_allclose(
        prepare(data).data.sets.reals[rows], ((raw - trained.mean(0)) / trained.std(0))[rows], atol=1e-5
    )
    assert [origins.files[file].rpartition(".")[0] for file in origins.file] == data.names[owners].tolist()
    assert (origins.coordinates == coordinates(20)[origins.row]).all()
    assert data.sets.counts.tolist() == LABELS.groupby("case_id").size()[data.names].tolist()


def test_a_fold_holds_no_copy_of_the_features(task):
    for name in SLIDES:
        SAVERS["clam"](task["path"] / name, np.random.default_rng(len(name)).normal(size=(50, 2000)))
    assert len(pickle.dumps(prepare(load(**task)))) < 50 * 2000 * len(SLIDES) * 4 / 100


@pytest.mark.parametrize("group", ["case_id", None])
def test_where_slides_are_the_examples_their_patients_are_the_groups(task, group):
    data = load(**task | {"example": None, "member": None, "group": group})
    assert len(data.targets) == len(SLIDES) and len(set(data.groups)) == 40


def test_only_a_file_that_has_changed_is_read_again(task, monkeypatch):
    before, read, real = load(**task), [], files.read
    monkeypatch.setattr(files, "read", lambda path, layout: read.append(path.name) or real(path, layout))
    assert load(**task).fingerprint() == before.fingerprint() and not read
    path = task["path"] / "P-4.v0.h5"
    status = path.stat()
    SAVERS["clam"](task["path"] / "P-4.v0", SLIDES["P-4.v0"] + 1)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    after = load(**task)
    assert after.fingerprint() != before.fingerprint() and read == ["P-4.v0.h5"]
    assert len(list(after.sets.stored.folder.glob("*/*"))) == 2 * len(SLIDES)


def test_a_running_study_keeps_its_bags_when_the_files_are_only_touched(task):
    running = load(**task).sets.stored
    for path in task["path"].iterdir():
        path.chmod(0o640)
    assert load(**task).sets.stored.bags == running.bags and all((running.folder / n).exists() for n in running.bags)


def test_the_bags_of_a_source_that_has_long_been_unused_are_deleted(task, tmp_path):
    used, unused = (load(**t).sets.stored.folder for t in (task, save(tmp_path / "unused", SLIDES, LABELS)))
    for folder in (used, unused):
        os.utime(folder, (0, 0))
    load(**task), load(**save(tmp_path / "new", SLIDES, LABELS))
    assert used.exists() and not unused.exists()


def test_a_damaged_cache_is_made_again(task):
    before = load(**task)
    stored = before.sets.stored
    (stored.folder / stored.bags[0]).write_bytes(b"short")
    (stored.folder / f"{stored.bags[1].partition('.')[0]}.npz").write_bytes(b"PK")
    assert load(**task).fingerprint() == before.fingerprint()
    assert {name: (stored.folder / name).stat().st_size for name in stored.bags} == stored.file_sizes()


def test_more_bags_than_a_process_may_open_are_mapped_at_once(task):
    script = f"""
import resource, numpy as np
from pathlib import PosixPath
from tests.trainables.readers.cohorts import load
from trainables.data.preprocessing import prepare
reals = prepare(load(**{task!r})).data.sets.reals
resource.setrlimit(resource.RLIMIT_NOFILE, (30, 30))
assert np.isfinite(reals[np.arange(len(reals))]).all()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


BROKEN = {
    "is empty": lambda path: path.write_bytes(b""),
    "is empty:": lambda path: torch.save(torch.zeros(0, WIDTH), path),
    "is cut short": lambda path: path.write_bytes(path.read_bytes()[:-200]),
    "more than plain arrays": lambda path: torch.save(Payload(path.with_name("ran")), path),
    "has 5 features, where most others have 6": lambda path: torch.save(torch.ones(3, 5), path),
    "not finite": lambda path: torch.save(torch.ones(3, WIDTH).index_fill(0, torch.tensor(1), torch.nan), path),
    "has the shape (2, 3, 6)": lambda path: torch.save(torch.ones(2, 3, WIDTH), path),
    'has no "features", but a, b': lambda path: torch.save({"a": torch.ones(3, WIDTH), "b": torch.ones(3)}, path),
    "but coordinates of": lambda path: torch.save({"feats": torch.ones(3, WIDTH), "coords": torch.ones(2, 2)}, path),
}


@pytest.mark.parametrize("problem", BROKEN)
def test_a_file_that_cannot_be_used_is_named_and_left_out(problem, tmp_path):
    task = save(tmp_path, SLIDES, LABELS, "pt")
    BROKEN[problem](task["path"] / "P-1.v0.pt")
    data = load(**task)
    assert [
        note for note in data.notes if note.startswith("left out, since it") and problem in note and "P-1.v0.pt" in note
    ]
    assert len(data.names) == 39 and "P-1" not in data.names and not (task["path"] / "ran").exists()


def test_rows_without_a_file_and_files_without_a_row_are_counted_and_the_latter_never_read(task):
    LABELS.replace("P-1.v0.svs", "gone.svs").to_csv(task["targets"], index=False)
    (task["path"] / "P-1.v0.h5").write_bytes(b"")
    (task["path"] / "config.json").write_text("{}")
    said = "\n".join(load(**task).notes)
    assert '1 only in the data: "P-1.v0"; 1 only in that file: "gone.svs"' in said
    assert "no arrays: config.json" in said and "is empty" not in said


def test_the_folder_that_clam_writes_and_subfolders_that_the_labels_do_not_name_are_understood(task, tmp_path):
    expected = load(**task).fingerprint()
    shutil.copytree(task["path"], tmp_path / "clam/h5_files/lung")
    shutil.copytree(save(tmp_path / "pt", SLIDES, LABELS, "pt")["path"], tmp_path / "clam/pt_files")
    assert load(**task | {"path": tmp_path / "clam"}).fingerprint() == expected


def test_one_array_under_two_patients_is_pointed_out(task):
    shutil.copy(task["path"] / "P-1.v0.h5", task["path"] / "P-5.v0.h5")
    assert "2 bags hold the same array as one of another example, such as P-1.v0 and P-5.v0" in load(**task).notes


def test_a_folder_in_which_nothing_can_be_used_is_an_error_that_says_why(task):
    with pytest.raises(InputError, match=r'no bag can be used.*has no "embeddings", but coords, features'):
        load(**task, features="embeddings")


@pytest.mark.slow
def test_tcga_lung_is_read_as_it_lies(study_data):
    lung = study_data / "tcga/lung"
    roles = {"file": "slide_id", "example": "case_id", "member": "slide_id", "target": "oncotree_code"}
    data = load(path=lung / "features", targets=lung / "labels.csv", **roles)
    assert (len(data.targets), len(data.sets.members), data.sets.width) == (862, 958, 192)
    assert data.classes == tuple(sorted(pd.read_csv(lung / "labels.csv").oncotree_code.unique()))
