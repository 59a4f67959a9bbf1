"""`ascendsim deps`, and builds that use the checkouts that it finds. Only local Git repositories are cloned."""

import subprocess

import numpy as np
import pytest
from support import PRELUDE, run_cli

import ascendsim
from ascendsim.projects.third_party import find_checkouts
from ascendsim.support import cache

DECLARATION = """set(TAG_ID "{revision}")
if(EXISTS "${{PROJECT_SOURCE_DIR}}/../sibling")
  get_filename_component(OPBASE_SOURCE_PATH ${{PROJECT_SOURCE_DIR}}/../sibling REALPATH)
else()
  FetchContent_Declare(opbase GIT_REPOSITORY "{url}" GIT_TAG ${{TAG_ID}} SOURCE_DIR ${{CANN_3RD_LIB_PATH}}/opbase)
endif()
"""


def run_git(directory, *arguments):
    command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", *arguments]
    return subprocess.run(command, cwd=directory, check=True, capture_output=True, text=True).stdout.strip()


def write_checkout(directory, value):
    (directory / "include").mkdir(parents=True, exist_ok=True)
    (directory / "include/library_value.h").write_text(f"constexpr int LIBRARY_VALUE = {value};\n")
    return directory


def declare_opbase(repository, url, revision):
    (repository / "cmake/third_party").mkdir(parents=True, exist_ok=True)
    (repository / "cmake/third_party/opbase.cmake").write_text(DECLARATION.format(url=url, revision=revision))
    return repository


@pytest.fixture
def upstream(tmp_path, monkeypatch):
    """Return a local repository and its first commit, which is not the latest. The cache is empty."""
    monkeypatch.setenv("ASCENDSIM_CACHE", str(tmp_path / "cache"))
    directory = write_checkout(tmp_path / "upstream", 1)
    run_git(directory, "init")
    run_git(directory, "add", ".")
    run_git(directory, "commit", "-m", "first")
    commit = run_git(directory, "rev-parse", "HEAD")
    write_checkout(directory, 2)
    run_git(directory, "commit", "-am", "second")
    return directory, commit


@pytest.mark.parametrize("commit_length", [40, 10])
def test_declared_commit_is_cloned_only_with_fetch(run_command, upstream, tmp_path, commit_length):
    directory, commit = upstream
    repository = declare_opbase(tmp_path / "ops", directory, commit[:commit_length])
    status, output, _ = run_command("deps", str(repository))
    assert status == 0
    assert f"{directory} at {commit[:commit_length]}\n  not found" in output
    assert find_checkouts(repository, None) == {}
    assert run_command("deps", str(repository / "cmake"), "--fetch")[0] == 0
    checkout = find_checkouts(repository, None)["opbase"]
    assert "= 1;" in (checkout / "include/library_value.h").read_text()
    assert f"found in {checkout}\n" in run_command("deps", str(repository))[1]


def test_submodule_is_fetched_at_its_recorded_commit(run_command, upstream, tmp_path):
    directory, commit = upstream
    repository = tmp_path / "ops"
    (repository / "external/catlass").mkdir(parents=True)
    text = f'\ufeff[submodule "c"]\r\n\tpath = external/catlass\r\n  url = {directory} # mirror\r\n'
    (repository / ".gitmodules").write_text(text)
    run_git(repository, "init")
    run_git(repository, "update-index", "--add", "--cacheinfo", f"160000,{commit},external/catlass")
    run_git(repository, "commit", "-m", "submodule")
    assert run_command("deps", str(repository), "--fetch")[0] == 0
    assert run_git(find_checkouts(repository, None)["catlass"], "rev-parse", "HEAD") == commit


@pytest.mark.parametrize(
    ("url", "revision", "expected_message"),
    [
        ("--upload-pack=false", None, "the address must be"),
        ("ext::false", None, "the address must be"),
        (None, "--upload-pack=false", "the revision must be"),
        (None, "HEAD:refs/heads/other", "the revision must be"),
        (None, "0" * 40, "cannot fetch opbase at 0000"),
        ("/no/such $(repository)", None, "cannot fetch opbase at"),
    ],
)
def test_failed_fetch_leaves_nothing_in_the_cache(run_command, upstream, tmp_path, url, revision, expected_message):
    repository = declare_opbase(tmp_path / "ops", url or upstream[0], revision or upstream[1])
    status, _, errors = run_command("deps", str(repository), "--fetch")
    assert status == 2
    assert expected_message in errors
    assert list(cache.get_directory("third_party").iterdir()) == []


def test_checkouts_are_found_in_order_of_precedence(tmp_path):
    repository = declare_opbase(tmp_path / "ops", tmp_path / "unused", "main")
    (tmp_path / "given").mkdir()
    for relative_path in ("ops/third_party/opbase", "sibling", "given/opbase"):
        checkout = write_checkout(tmp_path / relative_path, 1)
        assert find_checkouts(repository, tmp_path / "given") == {"opbase": checkout}


@pytest.mark.parametrize("name", ["run", "test", "tune", "deps"])
def test_missing_third_party_directory_is_rejected(run_command, name):
    status, _, errors = run_command(name, ".", "--third-party", "missing")
    assert (status, errors) == (2, "error: --third-party must be an existing directory, got 'missing'\n")


def test_load_and_run_include_headers_of_the_checkout(tmp_path):
    source = tmp_path / "ops/value.cpp"
    write_checkout(tmp_path / "ops/third_party/catlass", 3)
    write_checkout(tmp_path / "given/catlass", 4)
    body = "KERNEL get(__gm__ int* y) { *y = LIBRARY_VALUE; }\nint main() { return LIBRARY_VALUE; }\n"
    source.write_text(f'{PRELUDE}#include "library_value.h"\n{body}')
    output = np.zeros(16, np.int32)
    ascendsim.load(source, third_party=tmp_path / "given").get[1](output)
    assert output[0] == 4
    assert run_cli("run", source).returncode == 3
    assert run_cli("run", source, "--third-party", tmp_path / "given").returncode == 4


def test_tune_passes_third_party_to_workers_and_to_the_key_of_saved_results(tmp_path):
    def trial(size):
        import os

        raise AssertionError(os.environ["ASCENDSIM_THIRD_PARTY"])

    for name in ("first", "second"):
        (tmp_path / name).mkdir()
        options = {"third_party": tmp_path / name, "results": tmp_path / "results.jsonl", "jobs": 1}
        assert ascendsim.tune(trial, {"size": [1]}, **options).dropped[0].reason.endswith(str(tmp_path / name))
