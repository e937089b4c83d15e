"""Pairs each image with its masks, in the layouts that data sets come in.

A record's label is the paths of its masks: one, or one for each object. Its content is the paths
of the image's further channels, which nnU-Net keeps in files of their own.
"""

import re
from collections import defaultdict
from collections.abc import Container, Sequence
from pathlib import Path

from tfagents_lab.data import listing
from tfagents_lab.data.reading import Reading, UnlabelledError
from tfagents_lab.data.records import TEST, TRAIN, VALIDATION, Parts, Record, parts_named
from tfagents_lab.data.segmentation import volumes
from tfagents_lab.data.vision import images
from tfagents_lab.errors import InputError
from tfagents_lab.io import documents

SUFFIXES = (*images.SUFFIXES, *volumes.SUFFIXES)

_IMAGE_FOLDERS = ("images", "imagestr", "image", "imgs")
_MASK_FOLDERS = ("masks", "labels", "labelstr", "mask", "annotations")
_NNUNET_PARTS = {"tr": TRAIN, "va": VALIDATION, "val": VALIDATION, "ts": TEST}
_MASK_WORD = re.compile(
    r"(?<![a-z])((cp_)?masks?|labels?|seg|segmentations?|annotations?|gt)(?![a-z])", re.IGNORECASE
)
_IMAGE_WORD = re.compile(r"(?<![a-z])(images?|imgs?|imaging|volume)(?![a-z])", re.IGNORECASE)
_CHANNEL = re.compile(r"_(\d{4})$")
_CELLPOSE_OUTPUT = re.compile(r"_(flows|dP|outlines|cp_output)(_cp_masks)?$")


def find(folder: Path, reading: Reading) -> Parts:
    """Returns the records of each part of a data set."""
    pictures, masks = _folders(folder)
    named = {} if reading.stored else _named_parts(folder)
    if TRAIN in named and (named[TRAIN][1] or not (pictures and masks)):
        paths = {part: path for part, (path, _) in named.items()}
        return _read_parts(paths, dict(named.values()), reading)
    if pictures and masks:
        paths, own = (listing.by_part(_inner(each), reading.stored) for each in (pictures, masks))
        if TRAIN in paths:
            return _read_parts(paths, {p: own.get(part) for part, p in paths.items()}, reading)
    return listing.read_folders(folder, lambda path: _read_part(path, reading), reading)


def declared_classes(folder: Path, reading: Reading) -> dict[int, str]:
    """Returns the name of each value by the `dataset.json` of nnU-Net or the Decathlon, if any."""
    if not (path := folder / "dataset.json").is_file():
        return {}
    document = documents.read_json(path)
    try:
        labels = dict(document["labels"])
        if all(key.isdigit() for key in labels):
            names = {int(value): str(name) for value, name in labels.items()}
        else:  # A name may stand for several values, and the last such name is the narrowest.
            lists = {name: v if isinstance(v, list) else [v] for name, v in labels.items()}
            names = {int(value): name for name, values in lists.items() for value in values}
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
        if (folder / "imagesTr").is_dir():
            raise InputError(f"{path}: its labels must pair each name with a number.") from None
        return {}  # It is some other program's file, and is named as unused.
    if len(names) < 2:
        return {}
    reading.use(path)
    return dict(sorted(names.items()))


def with_channels_joined(records: Sequence[Record]) -> list[Record]:
    """Makes one unlabelled record of `case_0000`, `case_0001` and so on."""
    cases = defaultdict(list)
    for record in sorted(records, key=lambda record: record.path):
        cases[_CHANNEL.sub("", listing.stem(str(record.path)))].append(record)
    return [
        first._replace(content=tuple(other.path for other in others))
        for first, *others in cases.values()
    ]


def _inner(folder: Path) -> list[Path]:
    return [path for path in listing.entries(folder) if path.is_dir()]


def _folders(folder: Path) -> tuple[Path | None, Path | None]:
    """Returns its folder of images and its folder of masks."""
    inner = {path.name.lower(): path for path in _inner(folder)}
    pictures, masks = (
        next((inner[name] for name in names if name in inner), None)
        for names in (_IMAGE_FOLDERS, _MASK_FOLDERS)
    )
    return pictures, masks


def _named_parts(folder: Path) -> dict[str, tuple[Path, Path | None]]:
    """Returns each part's two folders, such as `imagesTs` and `labelsTs`, or `val` and `val_gt`."""
    pictures: dict[str, Path] = {}
    masks: dict[str, Path] = {}
    for path in _inner(folder):
        name = re.sub(r"^(images|labels)(?=[TV])", r"\1_", path.name)
        part = _key(_MASK_WORD.sub("", name))
        (masks if _MASK_WORD.search(name) else pictures)[_NNUNET_PARTS.get(part, part)] = path
    named = parts_named(pictures)
    parts = {part: (pictures[name], masks.get(name)) for name, part in named.items()}
    return parts if len(parts) == len(named) else {}


def _read_parts(paths: dict[str, Path], masks: dict[Path, Path | None], reading: Reading) -> Parts:
    def read(pictures: Path) -> list[Record]:
        if folder := masks[pictures]:
            return _in_two_folders(pictures, folder, reading)
        return _read_part(pictures, reading)

    reading.note("Folders", ", ".join(f"{path} ({part})" for part, path in paths.items()))
    return reading.parts(paths, read)


def _read_part(folder: Path, reading: Reading) -> list[Record]:
    pictures, masks = _folders(folder)
    if pictures and masks:
        return _in_two_folders(pictures, masks, reading)
    samples = {sample: _folders(sample) for sample in _inner(folder)}
    if any(all(both) for both in samples.values()):
        return _in_folders_of_their_own(samples, reading)
    return _side_by_side(folder, reading)


def _in_folders_of_their_own(
    samples: dict[Path, tuple[Path | None, Path | None]], reading: Reading
) -> list[Record]:
    """Reads `ID/images/` with one image, and `ID/masks/` with a mask for each object."""
    records = []
    for sample, (pictures, masks) in samples.items():
        if not pictures:
            continue
        try:
            first, *others = listing.find(pictures, SUFFIXES)
            if others:
                raise InputError(
                    f"{sample}: has several images. Give it as --data, or name it train."
                )
            if not masks:
                raise InputError(f"{pictures}: has no masks folder beside it.")
            label = tuple(str(masks / name) for name in listing.find(masks, SUFFIXES))
            records.append(Record(sample.parent, f"{sample.name}/{pictures.name}/{first}", label))
        except InputError as error:
            reading.reject(error, sample)
    return records


def _in_two_folders(pictures: Path, masks: Path, reading: Reading) -> list[Record]:
    names = listing.find(pictures, SUFFIXES)
    if not listing.entries(masks):
        raise UnlabelledError(f"{masks}: is empty.")
    return _paired(pictures, names, masks, listing.find(masks, SUFFIXES), reading)


def _side_by_side(folder: Path, reading: Reading) -> list[Record]:
    """Reads masks that lie beside their images, and are told from them by a word in their names."""
    names = [
        name
        for name in listing.find(folder, SUFFIXES)
        if not _CELLPOSE_OUTPUT.search(listing.stem(name))
    ]
    # Images may have such a word too, as in `gt_001.png`, but then their masks have one more.
    counts = {name: len(_MASK_WORD.findall(listing.stem(name))) for name in names}
    fewest = min(counts.values(), default=0)
    if not (masks := [name for name in names if counts[name] > fewest]):
        raise UnlabelledError(
            f"{folder}: has no masks. Give it the folders images and masks, or put NAME_mask.png "
            "beside each NAME.png."
        )
    return _paired(folder, [n for n in names if counts[n] == fewest], folder, masks, reading)


def _paired(
    folder: Path, names: Sequence[str], masks: Path, mask_names: Sequence[str], reading: Reading
) -> list[Record]:
    """Matches the names of images to those of masks. Spare masks are named later, as unused."""
    stems = _by_stem(folder, names, reading)
    mask_stems = _by_stem(masks, mask_names, reading)
    keys = defaultdict(list)
    for stem, name in mask_stems.items():
        if stem not in stems:
            keys[_key(_without_last_mask_word(stem))].append(name)
    cases = _cases(stems, mask_stems, keys)
    objects = _numbered_masks(mask_stems, {_key(stem) for stem in cases})
    records = []
    for stem, (first, *channels) in cases.items():
        found = [mask_stems[stem]] if stem in mask_stems else keys.get(_key(stem), [])
        if len(found) > 1:  # Cellpose's predictions may lie beside the true masks.
            found = [name for name in found if "_cp_masks" not in name] or found
        if len(found) > 1 and not reading.stored:
            fault = f"both {found[0]} and {found[1]} could be its mask. Keep one."
        elif found := found[:1] + ([] if reading.stored else objects.get(_key(stem), [])):
            label = tuple(str(masks / name) for name in found)
            records.append(Record(folder, first, label, tuple(folder / n for n in channels)))
            continue
        else:
            fault = f"has no mask of the same name in {masks}."
        reading.reject(Record(folder, first).refuse(fault), folder / first)
    return records


def _cases(
    stems: dict[str, str], mask_stems: Container[str], mask_keys: Container[str]
) -> dict[str, list[str]]:
    """Returns each image's files. `case_0001` is a channel, unless it has a mask of its own."""
    cases = defaultdict(list)
    for stem, name in stems.items():
        case = _CHANNEL.sub("", stem)
        alone = stem in mask_stems or _key(stem) in mask_keys or _key(case) not in mask_keys
        cases[stem if alone or case in stems else case].append(name)
    return cases


def _numbered_masks(mask_stems: dict[str, str], image_keys: Container[str]) -> dict[str, list[str]]:
    """Returns the masks of single objects, such as `NAME_mask_1`, by their image's key."""
    objects = defaultdict(list)
    for stem, name in mask_stems.items():
        found = re.fullmatch(r"(.+)[_-]mask[_-]?\d+", stem, re.IGNORECASE)
        if found and _key(_without_last_mask_word(stem)) not in image_keys:
            objects[_key(found[1])].append(name)
    return objects


def _by_stem(folder: Path, names: Sequence[str], reading: Reading) -> dict[str, str]:
    stems: dict[str, str] = {}
    for name in names:
        if (other := stems.setdefault(listing.stem(name), name)) != name:
            fault = f"{folder}: {other} and {name} differ only in their suffix. Keep one."
            reading.reject(InputError(fault), folder / name)
    return stems


def _without_last_mask_word(stem: str) -> str:
    words = list(_MASK_WORD.finditer(stem))
    return stem[: words[-1].start()] + stem[words[-1].end() :] if words else stem


def _key(stem: str) -> str:
    """Returns what an image's name has in common with its mask's, as `7` for `img_7`."""
    return "_".join(filter(None, re.split(r"[_\-./ ]", _IMAGE_WORD.sub("", stem).lower())))
