"""A user's own arrays of images, series or points, in an `.npz`."""

from pathlib import Path
from typing import Any, Literal
from weakref import WeakValueDictionary

from pydantic import Field

from augworth.errors import AugworthError
from augworth.prepare.contents import Contents, Listing, Sample
from augworth.prepare.decode.array_roles import ArrayColumns, ArrayFile
from augworth.prepare.decode.array_samples import ArrayKind, Layout, SampleArrays, find_layout
from augworth.prepare.decode.levels import LevelKeys, check_ranges
from augworth.prepare.files import DataPath
from augworth.prepare.fingerprint import fingerprint, stamp_files
from augworth.prepare.listing.columns import canonical_name
from augworth.prepare.listing.label_list import numbered_folds
from augworth.prepare.own_data import OwnData
from augworth.text import listed

# A store of exactly those of these arrays that the file has is named by the file alone.
PLAIN_NAMES = ("x_train", "y_train", "x_val", "y_val", "x_test", "y_test")

# So that folds which are built together hold one copy of the samples.
_in_use: WeakValueDictionary[str, SampleArrays] = WeakValueDictionary()


class ArraysDataset(LevelKeys, OwnData):
    """A dataset whose samples and labels are arrays in one `.npz`."""

    type: Literal["arrays"] = Field("arrays", description="Images, series or points that are already arrays.")
    path: DataPath = Field(description="An `.npz` with x and y, or with x_train, y_train, x_test, y_test.")
    kind: ArrayKind | None = Field(
        None, description="What a sample is. By default its shape decides between `image` and `points`."
    )
    channels_first: bool | None = Field(
        None, description="Whether the channel axis follows the sample axis. By default the shape decides."
    )
    columns: ArrayColumns | None = Field(
        None, description="Which arrays are `x`, `label`, `group`, `split` and `fold`, and which to `ignore`."
    )

    def missing(self) -> str | None:
        if self.path.is_file():
            return None
        return f"{self.path} is not a file. Save the arrays there with `numpy.savez`, or correct `path`."

    def raw_files(self) -> list[str]:
        return [str(self.path)]

    def fingerprint(self, cache: Path) -> str:
        return fingerprint(self.path, {"arrays": str(self.path)}, cache)

    def spec_of(self, samples: list[Sample], cache: Path) -> dict[str, Any]:
        # These keys may only confirm what is the default. What they change is in the amendments.
        spec = super().spec_of(samples, cache)
        return {key: value for key, value in spec.items() if key not in ("kind", "columns")}

    def amendments(self, samples: list[Sample], notes: Path) -> dict[str, Any]:
        file = self._file()
        amendments: dict[str, Any] = {}
        read = [
            roles[role] for roles in file.splits.values() for role in ("x", "label", "split") if role in roles
        ]
        if read != [name for name in PLAIN_NAMES if name in file.headers]:
            amendments["arrays"] = read
        kind = self._layout(file).form.kind
        if kind != ("points" if len(file.sample_shape) == 1 else "image"):
            amendments["read_as"] = kind
        return amendments

    def listing(self) -> Listing:
        file = self._file()
        self._layout(file)
        sources, cells = file.sources(), file.cells()
        file.check_unused(cells)
        if len(set(cells["label"])) < 2:
            raise AugworthError(f"{self.path}: all labels are {cells['label'][0]}. It takes two classes.")
        columns = (cells["split"], cells["label"], sources, file.locations())
        samples = [Sample(*values) for values in zip(*columns, strict=True)]
        groups = dict(zip(sources, map(canonical_name, cells.get("group", ())), strict=False))
        folds = numbered_folds(dict(zip(sources, cells.get("fold", ()), strict=False)))
        return Listing(samples, groups, folds, files=self.raw_files())

    def contents_of(self, samples: list[Sample], notes: Path) -> Contents:
        file = self._file()
        names = [roles["x"] for roles in file.splits.values()]
        key = repr((self, stamp_files(self.raw_files())))
        arrays = _in_use.setdefault(key, SampleArrays(self.path, names, self._layout(file), self.levels()))

        def check() -> None:
            arrays.load()
            if arrays.form.kind == "image" and not self.levels():
                check_ranges(str(self.path), samples, arrays.pixel_range)

        return Contents(arrays.form, samples, arrays.sample, check)

    def _file(self) -> ArrayFile:
        return ArrayFile(self.path, self.columns or ArrayColumns())

    def _layout(self, file: ArrayFile) -> Layout:
        layouts = [
            find_layout(
                f"{self.path}: {roles['x']}", file.headers[roles["x"]], self.kind, self.channels_first
            )
            for roles in file.splits.values()
        ]
        if len(set(layouts)) > 1:
            shapes = [f"{roles['x']} is {file.headers[roles['x']].shape}" for roles in file.splits.values()]
            raise AugworthError(f"{self.path}: samples must have one shape, but {listed(shapes)}.")
        if self.levels() and layouts[0].form.kind != "image":
            raise AugworthError(f"{self.path} holds no images, so it has no `white_level`. Remove that key.")
        return layouts[0]
