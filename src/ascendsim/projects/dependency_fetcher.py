"""Clones a declared dependency into the cache. Only `ascendsim deps --fetch` calls it."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from ascendsim.projects.dependency_declarations import Declaration
from ascendsim.projects.third_party import get_cache_directory
from ascendsim.support import cache
from ascendsim.support.errors import InputError

# The transports that are accepted. Git's remote helpers, written NAME::ADDRESS, can run any program.
_URL = re.compile(r"(?:(?:https?|ssh|git)://\w|file:///|/|\w[\w.-]*@\w[\w.-]*:[\w/~])[^\0\n]*", re.A)
_REVISION = re.compile(r"\w[\w./-]*", re.A)
# These would make Git act on another repository, as inside a Git hook.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")


def _run_git(directory: Path, *arguments: str) -> None:
    environment = {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}
    command = ["git", *arguments]
    subprocess.run(
        command, cwd=directory, env=environment, capture_output=True, text=True, errors="replace", check=True
    )


def _clone_revision(url: str, revision: str, directory: Path) -> None:
    directory.mkdir()
    _run_git(directory, "init", "--quiet")
    try:
        _run_git(directory, "fetch", "--depth=1", "--", url, revision)
        commit = "FETCH_HEAD"
    except subprocess.CalledProcessError:  # an abbreviated commit, or a server that serves only branches and tags
        _run_git(directory, "fetch", "--tags", "--", url, "+refs/heads/*:refs/remotes/origin/*")
        commit = revision
    _run_git(directory, "checkout", "--quiet", "--detach", f"{commit}^{{commit}}", "--")


def fetch_dependency(declaration: Declaration) -> Path:
    """Clone the address and revision of `declaration`, without submodules, and return the checkout's directory."""
    subject = f"{declaration.location}: cannot fetch {declaration.name}"
    if not _URL.fullmatch(declaration.url):
        expected = "an https, http, ssh, git or file URL, or an absolute path"
        raise InputError(f"{subject}: the address must be {expected}, got {declaration.url!r}")
    if not _REVISION.fullmatch(declaration.revision):
        raise InputError(f"{subject}: the revision must be a commit, tag or branch, got {declaration.revision!r}")
    if not shutil.which("git"):
        raise InputError(f"{subject}: git is not installed")
    target = get_cache_directory(declaration)
    try:
        with cache.publish_atomically(target) as draft:
            _clone_revision(declaration.url, declaration.revision, draft)
    except subprocess.CalledProcessError as error:
        raise InputError(
            f"{subject} at {declaration.revision} from {declaration.url}:\n{error.stderr.strip()}"
        ) from None
    except OSError as error:
        if not target.is_dir():  # otherwise another process has fetched it
            raise InputError(f"{subject} into {target}: {error.strerror}") from None
    return target
