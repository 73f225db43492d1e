"""Score a large CSV with `inlay run --table`, and compare with the scikit-learn pipeline that the model was exported from.

usage: check_tables.py [--inlay PATH] [--rows N] FOLDER

The pipeline has the inputs age, income and city. The model and the tables are kept in FOLDER. It fails if a label differs
where scikit-learn's two best classes are not tied to within the tolerance, or if memory grows with the number of rows.
"""

import argparse
import csv
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import skl2onnx
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from sklearn import compose, linear_model, preprocessing
from sklearn.pipeline import make_pipeline

CITIES = np.array(["Paris", "Oslo", "São Paulo", "Washington, D.C.", "東京"])
PLANS = np.array(["basic", "plus", "premium"])
TOLERANCE = 1e-5
# The most that the whole table may take, as a multiple of what a tenth of it does.
GROWTH = 1.25
# A child's peak includes that of the process it was forked from, so a small one starts it.
MEASURE = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def customers(rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the age, income and city of each, and the plan that each chose."""
    random = np.random.default_rng(seed)
    city, age, income = random.integers(len(CITIES), size=rows), random.integers(18, 90, rows), random.normal(50000, 25000, rows).round(2)
    worth = income / 25000 - age / 40 + city / 3 + random.normal(size=rows)
    return np.stack([column.astype(object) for column in (age, income, CITIES[city])], 1), PLANS[np.digitize(worth, [0.7, 2])]


def train(model: Path) -> Any:
    columns = compose.make_column_transformer((preprocessing.StandardScaler(), [0, 1]), (preprocessing.OneHotEncoder(), [2]))
    x, y = customers(5000, 0)
    pipeline = make_pipeline(columns, linear_model.LogisticRegression()).fit(x, y)
    inputs = [("age", FloatTensorType([None, 1])), ("income", FloatTensorType([None, 1])), ("city", StringTensorType([None, 1]))]
    onnx.save(skl2onnx.to_onnx(pipeline, initial_types=inputs, target_opset={"": 21, "ai.onnx.ml": 3}), model)
    return pipeline


def score(inlay: str, folder: Path, table: np.ndarray) -> float:
    """Write answers.csv, and return the peak resident memory in MiB, as Linux reports it."""
    with open(folder / "table.csv", "w", encoding="utf-8", newline="") as file:
        # The columns are in another order than the model's inputs, and one is no input.
        writer = csv.writer(file)
        writer.writerow(["city", "id", "income", "age"])
        writer.writerows((city, row, income, age) for row, (age, income, city) in enumerate(table))
    command = [inlay, "run", str(folder / "model.onnx"), "--table", str(folder / "table.csv"), "--keep", "id", "--out", str(folder / "answers.csv")]
    start = time.perf_counter()
    peak = int(subprocess.check_output([sys.executable, "-S", "-c", MEASURE, *command])) / 1024
    print(f"{len(table):,} rows: {time.perf_counter() - start:.1f} s, {peak:.0f} MiB")
    return peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--inlay", default="inlay")
    parser.add_argument("--rows", type=int, default=1_000_000)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    pipeline = train(arguments.folder / "model.onnx")
    table, _ = customers(arguments.rows, 1)
    tenth, whole = (score(arguments.inlay, arguments.folder, part) for part in (table[:arguments.rows // 10], table))

    with open(arguments.folder / "answers.csv", encoding="utf-8") as file:
        header = next(file).strip().split(",")
        answers, want = np.loadtxt(file, object, delimiter=","), pipeline.predict_proba(table)
    if header != ["id", "output_label", *(f"output_probability_{plan}" for plan in pipeline.classes_)]:
        sys.exit(f"the columns are {header}")
    if not np.array_equal(answers[:, 0].astype(int), np.arange(len(table))):
        sys.exit("the rows are not those of the table")
    error = np.abs(answers[:, 2:].astype(float) - want).max()
    differ = answers[:, 1] != pipeline.predict(table)
    tied = np.diff(np.sort(want)[:, -2:])[:, 0] < TOLERANCE
    print(f"{differ.sum()} labels differ, {(differ & tied).sum()} of them at ties; probabilities differ by at most {error:.1e}")
    if (differ & ~tied).any() or not error <= TOLERANCE or whole > GROWTH * tenth:
        sys.exit("failed")


if __name__ == "__main__":
    main()
