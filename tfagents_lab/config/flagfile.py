"""Splits command lines and flag files, as people type them, into assignments.

absl's own reader keeps comments and quotes in values and ignores lines that it cannot place.
This one gives each line a single meaning, or refuses it by file and line.
"""

import dataclasses
import logging
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from tfagents_lab.errors import InputError

_log = logging.getLogger(__name__)

SAVED = "flags.cfg"  # The name of the file in which a run keeps its flags.
MAX_BYTES = 2**20  # Of all the files of one command together.
MAX_DEPTH = 16
MAX_FILES = 256

_PACKAGE = Path(__file__).resolve().parents[1]
_NAME = r"[A-Za-z_][\w.-]*"
_FLAG_LINE = re.compile(rf"--?({_NAME})(\s*=|\s|$)(.*)")
_FLAG_ARGUMENT = re.compile(rf"--?({_NAME})(?:=(.*))?", re.DOTALL)
_COMMENT = re.compile(r"\s#")
_QUOTED = re.compile(r"""("[^"]*"|'[^']*')""")
_DASHES = "-\u2010\u2011\u2012\u2013\u2014\u2212"
_SECOND_FLAG = re.compile(rf"(?:^|\s)(?:--[A-Za-z]|[{_DASHES}]{{1,2}}{_NAME}=)")


@dataclasses.dataclass(frozen=True)
class Assignment:
    name: str
    value: str | None  # None for a bare `--name`.
    spaced: bool = False  # Typed as `--name value`.
    file: Path | None = None
    line: int = 0
    depth: int = 0  # How many flag files it is inside of.

    @property
    def is_outermost(self) -> bool:
        """Whether it is typed, or in a typed flag file that is the user's to edit."""
        if self.file is None:
            return True
        theirs = self.file.name != SAVED and self.file.resolve() not in shipped().values()
        return self.depth == 1 and theirs

    @property
    def place(self) -> str:
        return f"{self.file}, line {self.line}" if self.file else "command line"

    def refuse(self, reason: str) -> InputError:
        return InputError(f"{self.place}: {reason}" if self.file else reason)


def split_arguments(arguments: Sequence[str]) -> list[Assignment]:
    """Returns the assignments of a command line, with its flag files not yet read."""
    found: list[Assignment] = []
    for argument in arguments:
        if flag := _FLAG_ARGUMENT.fullmatch(argument):
            found.append(Assignment(flag[1], flag[2]))
        elif found and found[-1].value is None and not argument.startswith(tuple(_DASHES[1:])):
            found[-1] = Assignment(found[-1].name, argument, spaced=True)
        elif (
            found
            and found[-1].value
            and Path(found[-1].value).suffix == Path(argument).suffix != ""
        ):
            name, first = found[-1].name, found[-1].value
            raise InputError(f"{argument!r} is left over. Write --{name}={first},{argument}.")
        else:
            raise InputError(_not_a_flag(argument))
    return found


def expand(assignments: Sequence[Assignment]) -> list[Assignment]:
    """Returns the assignments, with each `--flagfile` replaced by what the file holds."""
    return list(_Reader().expand(assignments, chain=()))


def read(path: Path) -> list[Assignment]:
    return expand([Assignment("flagfile", str(path))])


def to_text(flags: Mapping[str, str]) -> str:
    """Returns a flag file that reads back as exactly these values."""
    return "".join(f"{_line(name, value)}\n" for name, value in flags.items())


def shipped() -> dict[str, Path]:
    """Returns the flag files that come with the package: inside it if installed, else beside it."""
    folder = _PACKAGE / "flags" if (_PACKAGE / "flags").is_dir() else _PACKAGE.parent / "flags"
    return {path.stem: path for path in sorted(folder.glob("*.cfg"))}


class _Reader:
    def __init__(self) -> None:
        self._bytes_left = MAX_BYTES
        self._files_left = MAX_FILES

    def expand(
        self, assignments: Sequence[Assignment], chain: tuple[Path, ...]
    ) -> Iterator[Assignment]:
        for assignment in assignments:
            if assignment.name != "flagfile":
                yield dataclasses.replace(assignment, depth=len(chain))
                continue
            path = _locate(assignment)
            if any(path.samefile(parent) for parent in chain):
                loop = " -> ".join(map(str, (*chain, path)))
                raise assignment.refuse(f"a flag file includes itself: {loop}. Remove this line.")
            self._files_left -= 1
            if len(chain) >= MAX_DEPTH or self._files_left < 0:
                raise assignment.refuse(
                    f"flag files may nest {MAX_DEPTH} deep and number {MAX_FILES}. Merge some."
                )
            if chain:
                _log.info("%s: reading %s", assignment.place, path)
            yield from self.expand(list(self._split_file(path)), (*chain, path))

    def _split_file(self, path: Path) -> Iterator[Assignment]:
        try:
            with path.open("rb") as file:
                data = file.read(self._bytes_left + 1)
        except OSError as error:
            raise InputError(f"{path}: cannot be read: {error.strerror}") from error
        self._bytes_left -= len(data)
        if self._bytes_left < 0:
            raise InputError(f"{path}: flag files may hold {MAX_BYTES:,} bytes in all.")
        for number, raw in enumerate(data.splitlines(), start=1):
            try:
                if flag := _split_line(_decode(raw)):
                    yield dataclasses.replace(flag, file=path, line=number)
            except ValueError as error:
                raise InputError(f"{path}, line {number}: {error}") from None


def _locate(assignment: Assignment) -> Path:
    if not assignment.value:
        raise assignment.refuse("--flagfile has no value. Write --flagfile=FILE.")
    try:
        path = Path(assignment.value).expanduser()
        places = [assignment.file.parent / path, path] if assignment.file else [path]
        if path.parent in (Path(), Path("flags")):
            places += [file for name, file in shipped().items() if path.name in (name, file.name)]
        return next(place for place in places if place.exists() and not place.is_dir())
    except (StopIteration, OSError, RuntimeError):
        raise assignment.refuse(
            f"the flag file {assignment.value} was not found. Give a file's path, or one of "
            f"{', '.join(shipped())}."
        ) from None


def _decode(line: bytes) -> str:
    try:
        if b"\0" not in line:
            return line.decode("utf-8-sig")
    except UnicodeDecodeError:
        pass
    raise ValueError("this is not UTF-8 text. Save the file as UTF-8.")


def _split_line(line: str) -> Assignment | None:
    line = line.strip()
    if not line or line.startswith(("#", "//")):
        return None
    flag = _FLAG_LINE.fullmatch(line)
    if not flag:
        raise ValueError(_not_a_flag(line))
    name, separator, rest = flag.groups()
    if separator.endswith("="):
        return Assignment(name, _value(name, rest))
    value = _value(name, separator + rest)
    return Assignment(name, value, spaced=True) if value else Assignment(name, None)


def _value(name: str, text: str) -> str:
    """Returns what follows a flag's name, less its comment, shell backslash and outer quotes."""
    # Quoted text is blanked out, so that the searches below see only what is outside it.
    bare = text
    if text.lstrip().startswith(("'", '"')):
        bare = _QUOTED.sub(lambda quoted: "_" * len(quoted[0]), text)
    bare = _COMMENT.split(bare, maxsplit=1)[0].rstrip()
    bare = re.sub(r"\s\\$", "", bare)
    if _SECOND_FLAG.search(bare):
        raise ValueError("one flag per line, please. If this is one value, put it in quotes.")
    value = text[: len(bare)].strip()
    if bare.lstrip().startswith(("'", '"')):
        raise ValueError(f"the quote in --{name} is never closed. Add the closing one.")
    if value.startswith(("\u201c", "\u201d", "\u2018", "\u2019")):
        raise ValueError(f'--{name} has curly quotes. Write straight ones: "...".')
    return value[1:-1] if _QUOTED.fullmatch(value) else value


def _not_a_flag(text: str) -> str:
    text = text[:200]
    guess = _COMMENT.split(text)[0].lstrip(_DASHES + " ")
    if flag := re.fullmatch(rf"({_NAME})\s*[=:]\s*(.+)", guess):
        return f"{text!r} is not a flag. Write --{flag[1]}={flag[2]}, with two plain hyphens."
    if guess.endswith(".cfg"):
        return f"{text!r} is not a flag. Write --flagfile={guess}."
    if guess and os.path.isdir(guess):  # noqa: PTH112 (unlike Path's, it never raises)
        return f"{text!r} is not a flag. Write --run_dir={guess}, if it is a run's folder."
    return f"{text!r} is not a flag. Write --name=value, with two plain hyphens."


def _line(name: str, value: str) -> str:
    for quote in ("", '"', "'"):
        line = f"--{name}={quote}{value}{quote}"
        try:
            lines = line.encode().splitlines()
            if len(lines) == 1 and _split_line(_decode(lines[0])) == Assignment(name, value):
                return line
        except ValueError:
            continue
    raise InputError(f"--{name}={value!r} cannot be saved in a flag file. Use a plainer value.")
