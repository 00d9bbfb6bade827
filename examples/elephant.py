"""Write elephant.csv, a row per image region, from the MATLAB file of Andrews, Tsochantaridis and Hofmann (2002)."""

import os
from pathlib import Path

import pandas as pd
from scipy.io import loadmat

content = loadmat(Path(os.environ["STUDY_DATA"], "corel/elephant_100x100_matlab.mat"))
rows = pd.DataFrame(content["features"].toarray()).add_prefix("f")
images = content["bag_ids"].ravel()
elephant = pd.Series(content["labels"].toarray().ravel() > 0).groupby(images).transform("max")
rows.assign(image=images, elephant=elephant).to_csv(Path(__file__).with_suffix(".csv"), index=False)
