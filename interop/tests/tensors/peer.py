"""Checks the files in a folder against numpy and safetensors, then writes files of its own there."""

import json
import sys
from pathlib import Path

import numpy as np
from safetensors import deserialize, safe_open
from safetensors.numpy import save_file

folder = Path(sys.argv[1])
dtypes = json.loads(sys.argv[2])
base = np.arange(24).reshape(2, 3, 4)
arrays = {name: (base % 2 if name == "BOOL" else base).astype(code) for name, code in dtypes.items()}


def same(actual, expected):
    np.testing.assert_array_equal(actual, expected, strict=True)


with safe_open(folder / "ours.safetensors", "np") as file:
    assert file.metadata() == {"note": "é"}
    for name, array in arrays.items():
        same(file.get_tensor(name), array)
        same(np.load(folder / f"ours-{name}.npy"), array)
bfloat16 = dict(deserialize((folder / "ours.safetensors").read_bytes()))["BF16"]
assert bfloat16["dtype"] == "BF16"
same(np.frombuffer(bfloat16["data"], "u2"), (base.astype("f4").view("u4") >> 16).astype("u2").ravel())
same(np.load(folder / "ours-scalar.npy"), np.array(1.5))
same(np.load(folder / "ours-strings.npy"), np.array(["".encode(), "日本".encode()]))

save_file(arrays, folder / "theirs.safetensors", metadata={"note": "é"})
for name, array in arrays.items():
    np.save(folder / f"theirs-{name}.npy", array)
    np.save(folder / f"theirs-{name}-turned.npy", np.asfortranarray(array.astype(array.dtype.newbyteorder(">"))))
np.save(folder / "theirs-strings.npy", np.array(["", "日本😀"]))
with open(folder / "theirs-version-3.npy", "wb") as file:
    np.lib.format.write_array(file, np.zeros((0, 3), "f4"), version=(3, 0))

random = np.random.default_rng(1)
doubles = random.standard_normal(200_000) * 2.0 ** random.integers(-30, 20, 200_000)
with np.errstate(over="ignore"):
    singles = doubles.astype("f4")
    halves = {"from_doubles": doubles.astype("f2"), "from_singles": singles.astype("f2")}
every_half = np.arange(0x7C01, dtype="u2").view("f2")
rounding = {"doubles": doubles, "singles": singles, "every_half": every_half, "widened": every_half.astype("f4")}
save_file(rounding | halves, folder / "rounding.safetensors")
