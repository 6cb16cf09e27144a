"""Finding the files that are named as exports of one source, such as `17.jpg` and `17_aug2.jpg`."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence

# Roboflow's and Augmentor's names, which tell the source in whichever folder they lie.
_TOOL_EXPORT = re.compile(
    r"(?P<roboflow>.+?)(_(jpe?g|png|bmp|webp|tiff?))?\.rf\.[0-9a-z]+"
    r"|.*_original_(?P<augmentor>.+)\.\w+_[0-9a-f-]{36}",
    re.IGNORECASE,
)
_CHANGE = (
    r"(aug(ment(ed|ation)?)?|[hv]?flip(ped)?([_-]?(h|v|lr|ud|horizontal|vertical))?|mirror(ed)?"
    r"|rot(ated?|ation)?|copy|resized?|crop(ped)?|blur(red)?|nois[ey]|bright(ness)?|zoom(ed)?"
    r"|shift(ed)?|pitch|stretch(ed)?)"
)
_SUFFIX = re.compile(rf"([ _-]+{_CHANGE}([ _-]*\(?\d+\)?)?)+$", re.IGNORECASE)
_PREFIX = re.compile(r"^(aug(mented)?(_?\d+(?=_.))?|flipped|mirrored|rotated|copy of)[ _-]", re.IGNORECASE)


def export_families(sources: Sequence[str], labels: Sequence[str]) -> list[list[int]]:
    """The positions of each source's exports, and of the source itself. All of them have one label."""
    originals: dict[tuple[str, str], list[int]] = defaultdict(list)
    exports: dict[tuple[str, str, str | None], list[int]] = defaultdict(list)
    for position, (source, label) in enumerate(zip(sources, labels, strict=True)):
        folder, name = posixpath.split(source)
        stem = posixpath.splitext(name)[0]
        by_tool = _TOOL_EXPORT.fullmatch(stem)
        plain = _PREFIX.sub("", _SUFFIX.sub("", stem))
        if by_tool:
            exports[label, by_tool["roboflow"] or by_tool["augmentor"], None].append(position)
        elif plain != stem:
            exports[label, plain, folder].append(position)
        else:
            originals[label, stem].append(position)
    families = []
    for (label, stem, home), positions in exports.items():
        namesakes = originals.get((label, stem), [])
        if len(namesakes) > 1:
            # Folders that each number their files from 1 hold different pictures under one name.
            namesakes = [position for position in namesakes if posixpath.dirname(sources[position]) == home]
        families.append(namesakes + positions)
    return [family for family in families if len(family) > 1]
