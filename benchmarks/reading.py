"""The time to read a million-row CSV file, beside `pandas.read_csv`.

python -m benchmarks.reading
"""

import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import bayesreg as br

ROWS = 1_000_000


def main():
    rng = np.random.default_rng(0)
    numbers = pd.DataFrame(rng.uniform(1, 2, (ROWS, 4)), columns=["x", "y", "x_err", "y_err"])
    numbers["upper"] = (rng.random(ROWS) < 0.1).astype(int)
    signs = np.where(numbers["upper"], "<", "")
    names = "J" + numbers.index.astype(str)
    tables = {
        "five columns, all digits": (numbers, {}),
        "four decimals": (numbers.round(4), {}),
        "names, and flags of <": (numbers.round(4).assign(upper=signs, name=names), {}),
        "semicolons and decimal commas": (numbers.round(4), {"sep": ";", "decimal": ","}),
    }
    print("| table | pandas: s | bayesreg: s | ratio |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, (table, dialect) in tables.items():
            table.to_csv(path, index=False, **dialect)
            ours = partial(br.read, path, **{column: column for column in numbers})
            peer, own = (
                min(timeit.repeat(each, number=1, repeat=5))
                for each in (partial(pd.read_csv, path, **dialect), ours)
            )
            print(f"| {name} | {peer:.2f} | {own:.2f} | {own / peer:.1f} |", flush=True)


if __name__ == "__main__":
    main()
