"""Reads the dependencies that a repository declares in cmake/third_party/*.cmake and .gitmodules."""

import configparser
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from ascendsim.projects.cmake.builtin_commands import group_by_keyword
from ascendsim.projects.cmake.evaluator import Evaluator
from ascendsim.projects.cmake.syntax import read_text
from ascendsim.projects.cmake.variables import Variables, is_unknown, split_condition
from ascendsim.support.errors import InputError

_DECLARING_COMMANDS = ("fetchcontent_declare", "externalproject_add")
_KEYWORD = re.compile(r"(GIT|URL|SOURCE|DOWNLOAD|TLS|BINARY|INSTALL)(_[A-Z_]+)?|[A-Z]+_COMMAND|PREFIX|TIMEOUT")


@dataclass(frozen=True)
class Declaration:
    """One dependency. `url` and `revision` are the user's text, and are empty if they cannot be determined."""

    name: str
    url: str
    revision: str  # a commit, or else a tag or a branch
    location: str  # of the declaration
    directories: tuple[Path, ...]  # where the repository's build looks for a checkout, in its order


def _list_alternatives(values: list[str]) -> list[str]:
    """Return the known values among `values`, which may come from several branches."""
    texts = (split_condition(value)[1] for value in values)
    return list(dict.fromkeys(text for text in texts if text and not is_unknown(text)))


def _read_cmake_file(path: Path, root: Path) -> Iterator[Declaration]:
    # The directories stay unknown during the evaluation, so that every branch that looks for a checkout is seen.
    evaluator = Evaluator(Variables(is_complete=False), enters_directory=lambda _: False, expands_globs=False)
    evaluator.run_file(path)
    directory_variables = {
        "PROJECT_SOURCE_DIR": root,
        "CMAKE_SOURCE_DIR": root,
        "CANN_3RD_LIB_PATH": root / "third_party",
    }

    def resolve_directory(text: str) -> str:
        return re.sub(r"\$\{(\w+)\}", lambda match: str(directory_variables.get(match[1], match[0])), text)

    probed_directories = [
        call.arguments[1]
        for call in evaluator.calls
        if call.name == "get_filename_component" and call.arguments[1:] and call.arguments[0].endswith("_SOURCE_PATH")
    ]
    calls = [call for call in evaluator.calls if call.name in _DECLARING_COMMANDS and call.arguments]
    for call in calls:
        groups = group_by_keyword(call.arguments[1:], set(filter(_KEYWORD.fullmatch, call.arguments)))
        urls = _list_alternatives(groups.get("GIT_REPOSITORY") or groups.get("URL", []))
        url = max(urls, key=lambda url: url.startswith("https://"), default="")  # which needs no account
        revisions = _list_alternatives(groups.get("GIT_TAG", []))
        texts = [*(probed_directories if len(calls) == 1 else []), *groups.get("SOURCE_DIR", [])]
        directories = (
            Path(os.path.normpath(root / text)) for text in _list_alternatives([*map(resolve_directory, texts)])
        )
        revision = revisions[0] if len(revisions) == 1 else ""
        yield Declaration(call.arguments[0], url, revision, call.location, tuple(directories))


def read_git_revision(repository: Path, name: str) -> str:
    """Return the object that `name`, such as HEAD, refers to in `repository`, or "" if there is none."""
    if not shutil.which("git") or not (repository / ".git").exists():
        return ""
    command = ["git", f"--git-dir={repository / '.git'}", "rev-parse", "--verify", "--quiet", name]
    return subprocess.run(command, capture_output=True, text=True, errors="replace").stdout.strip()


def _read_submodules(path: Path, accepts_name: Callable[[str], object]) -> Iterator[Declaration]:
    parser = configparser.ConfigParser(
        strict=False, interpolation=None, allow_no_value=True, delimiters="=", inline_comment_prefixes=("#", ";")
    )
    try:
        parser.read_file(map(str.strip, read_text(path).splitlines()), str(path))
    except configparser.Error as error:
        raise InputError(f"{path} must be a Git configuration file: {error}") from None
    for section in parser.sections():
        fields = {key: (value or "").strip('"') for key, value in parser[section].items()}
        if (relative_path := fields.get("path")) and accepts_name(Path(relative_path).name):
            pinned_commit = read_git_revision(path.parent, f"HEAD:{relative_path}")
            revision = pinned_commit or fields.get("commit") or fields.get("branch", "")
            directory = path.parent / relative_path
            yield Declaration(directory.name, fields.get("url", ""), revision, str(path), (directory,))


def read_declarations(root: Path, accepts_name: Callable[[str], object] = bool) -> list[Declaration]:
    """Return the dependencies of the build at `root`, and the submodules of the Git repository that contains it.

    Only those for whose name `accepts_name` returns a true value are read.
    """
    paths = sorted(filter(Path.is_file, root.glob("cmake/third_party/*.cmake")))
    declarations = [declaration for path in paths for declaration in _read_cmake_file(path, root)]
    top_directory = next((directory for directory in (root, *root.parents) if (directory / ".git").exists()), root)
    if (top_directory / ".gitmodules").is_file():
        declarations += _read_submodules(top_directory / ".gitmodules", accepts_name)
    first_by_name: dict[str, Declaration] = {}
    for declaration in declarations:
        first_by_name.setdefault(declaration.name, declaration)
    return [declaration for name, declaration in first_by_name.items() if accepts_name(name)]
