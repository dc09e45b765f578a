"""Write files whole or not at all."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from uuid import uuid4


@contextmanager
def replacing(*paths: Path) -> Iterator[list[Path]]:
    """A temporary path to write to for each of `paths`, which share a folder.

    They take the places of `paths` together, once all are on disk. A path whose temporary was not
    written is removed. After an error, everything is as it was.
    """
    targets = [path.expanduser().resolve() for path in paths]
    folder = targets[0].parent
    if not folder.is_dir():
        raise FileNotFoundError(f"There is no folder {folder} to save {targets[0].name} in.")
    temporaries = [_beside(path, "part") for path in targets]
    try:
        yield temporaries
        for temporary in filter(Path.exists, temporaries):
            with temporary.open("r+b") as file:
                os.fsync(file.fileno())
        if len(targets) == 1:
            temporaries[0].replace(targets[0])
        else:
            _swap(temporaries, targets)
    except OSError as error:
        what = targets[0] if len(targets) == 1 else f"the results in {folder}"
        cause = os.strerror(error.errno) if error.errno else error
        failure = type(error)(
            f"Could not write {what}: {cause}. Nothing was replaced. "
            "Try again when it can be written, or choose another place."
        )
        failure.errno = error.errno
        raise failure from error
    finally:
        for temporary in temporaries:
            with suppress(OSError):
                temporary.unlink()


def _beside(path: Path, suffix: str) -> Path:
    return path.with_name(f".{uuid4().hex}.{suffix}")


def _swap(temporaries: Sequence[Path], targets: Sequence[Path]) -> None:
    """A rename can fail too, as on Windows for an open file, so the old files wait aside."""
    aside = {path: _beside(path, "old") for path in targets if path.is_file()}
    with ExitStack() as undo:
        for path, old in aside.items():
            path.replace(old)
            undo.callback(old.replace, path)
        for temporary, path in zip(temporaries, targets, strict=True):
            if temporary.exists():
                temporary.replace(path)
                undo.callback(path.unlink)
        undo.pop_all()
    for old in aside.values():
        with suppress(OSError):
            old.unlink()
