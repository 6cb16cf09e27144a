"""A project folder that uses the installed workflow."""

from pathlib import Path

from augworth.errors import AugworthError
from augworth.shipping import SHIPPED

_SNAKEFILE = """\
from augworth.shipping import SNAKEFILE

# As `include:`, but it leaves the report as the default target. Rules of your own can follow.
workflow.include(SNAKEFILE, overwrite_default_target=True)
"""

_CONFIG = """\
# Merged over augworth's own config, which defines the shipped studies, models and augmentations.
# As it stands, `snakemake --cores all` runs the embedded studies. For your own images:
#
# run: [birds]
# datasets:
#   birds: {type: image_folder, path: data/birds, size: 64}
# studies:
#   birds:
#     datasets: [birds]
#     models: [small_cnn]
#     augmentations: [classic, cutout, mixup]
#     k: [1, 4, 16]
#     train: {epochs: 32}
"""


def create_project(folder: Path) -> None:
    files = {"Snakefile": _SNAKEFILE, "config.yaml": _CONFIG}
    copies = [SHIPPED / "data" / "README.md", *(SHIPPED / "workflow" / "profiles").glob("*/*.yaml")]
    if folder.is_file() or (folder / "Snakefile").exists():
        raise AugworthError(f"{folder} is a file or already has a Snakefile. Choose another folder.")
    for name, text in (
        files | {str(path.relative_to(SHIPPED)): path.read_text("utf-8") for path in copies}
    ).items():
        if not (target := folder / name).exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(text, "utf-8")
    print(f"The project is ready. In {folder.absolute()}, run: snakemake --cores all")
