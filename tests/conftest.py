import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from study import collector

collector.relax()
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")
torch.set_num_threads(1)
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # This must be set before anything imports Triton, as parts of torch do.


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(autouse=True, scope="session")
def own_cache(tmp_path_factory):
    os.environ["STUDY_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def study_data():
    if "STUDY_DATA" not in os.environ:
        pytest.skip("STUDY_DATA is not set, so the real data sets are not at hand")
    return Path(os.environ["STUDY_DATA"]).resolve()
