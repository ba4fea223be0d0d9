"""The work folder of an experiment, a sweep or a search, which holds many run folders."""

from pathlib import Path

from tabtree.errors import InputError

_MARKER = ".tabtree"
_RUN_FOLDERS = "runs/*-*-" + "[0-9a-f]" * 10  # as `Job` names them


def claim_workdir(folder: Path) -> None:
    """Makes a work folder, in which tables may then be replaced.

    Raises:
        InputError: If the folder holds files, and tabtree did not make it.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"The folder {folder} is a file.")
    # Run folders alone are sign enough: shards are merged by copying them, and 0.1 left no marker.
    is_ours = (folder / _MARKER).exists() or any(folder.glob(_RUN_FOLDERS))
    if not is_ours and any(folder.glob("[!.]*")):
        raise InputError(
            f"{folder.resolve()} holds files that are not from a sweep, a search or an experiment. "
            "Choose an empty or new --workdir."
        )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).touch()
