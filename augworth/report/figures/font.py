"""A cut of DejaVu Sans with only the common characters.

Every PDF embeds the glyphs that it uses. Picking them from the whole font takes as long as all the drawing.
"""

import functools
from pathlib import Path

import matplotlib
from matplotlib.font_manager import FontEntry, fontManager

from augworth.store.files import atomic_write
from augworth.store.identity import digest

WHOLE, CUT = "DejaVu Sans", "DejaVu Sans, common characters"
FILES = {400: "DejaVuSans.ttf", 700: "DejaVuSans-Bold.ttf"}
"""By weight."""
CHARACTERS = "".join(map(chr, range(ord(" "), ord("~") + 1))) + "−–…†±×°"


@functools.cache
def font_families() -> list[str]:
    """The cut, then the whole font for any other character. The cut is made once, in matplotlib's cache."""
    for weight, name in FILES.items():
        path = Path(
            matplotlib.get_cachedir(), f"augworth-{digest([matplotlib.__version__, CHARACTERS])}-{name}"
        )
        if not path.exists():
            _write_cut(Path(matplotlib.get_data_path(), "fonts", "ttf", name), path)
        fontManager.ttflist.append(FontEntry(fname=str(path), name=CUT, weight=weight, size="scalable"))
    return [CUT, WHOLE]


def _write_cut(source: Path, path: Path) -> None:
    from fontTools import subset

    options = subset.Options(layout_features=["kern"], glyph_names=True, notdef_outline=True)
    options.drop_tables += ["FFTM", "MATH", "GSUB"]
    subsetter = subset.Subsetter(options)
    subsetter.populate(text=CHARACTERS)
    with subset.load_font(source, options) as font, atomic_write(path, durable=True) as file:
        subsetter.subset(font)
        subset.save_font(font, file, options)
