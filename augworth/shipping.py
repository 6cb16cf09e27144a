"""Where the workflow and its default config are: inside an installed wheel, or beside the package."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
SHIPPED = _PACKAGE / "shipped" if (_PACKAGE / "shipped").is_dir() else _PACKAGE.parent
SNAKEFILE = SHIPPED / "Snakefile"
