"""`ascendsim deps`: lists and fetches the third-party libraries of an operator repository."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from ascendsim.cli.options import ThirdPartyOption, export_third_party
from ascendsim.projects import third_party
from ascendsim.support.errors import InputError
lazy from ascendsim.projects.dependency_declarations import Declaration, read_declarations, read_git_revision
lazy from ascendsim.projects.dependency_fetcher import fetch_dependency


def _describe_checkout(checkout: Path | None, declared_revision: str) -> str:
    if checkout is None:
        return "not found; pass --third-party DIR, or --fetch to clone it into the cache"
    commit = read_git_revision(checkout, "HEAD")
    is_other_commit = commit and len(declared_revision) == len(commit) and declared_revision != commit
    return f"found in {checkout}" + (f", at another commit: {commit}" if is_other_commit else "")


def _print_declaration(declaration: Declaration) -> None:
    revision = f" at {declaration.revision}" if declaration.revision else ""
    print(f"{declaration.name}\n  declared in {declaration.location}")
    print(f"  {declaration.url or '(the address cannot be determined)'}{revision}")


def list_dependencies(
    context: typer.Context,
    path: Annotated[Path, typer.Argument(help="An operator repository, or a file or directory in one.")],
    fetch: Annotated[
        bool, typer.Option("--fetch", help="Clone each missing library's declared address and commit into the cache.")
    ] = False,
    third_party_directory: ThirdPartyOption = None,
) -> None:
    """List the libraries that a repository declares, such as opbase and catlass, and where each was found."""
    if not path.exists():
        raise InputError(f"PATH must be an existing file or directory, got {str(path)!r}")
    export_third_party(context, third_party_directory)
    root = third_party.find_repository_root(path.resolve())
    declarations = read_declarations(root)
    checkouts = third_party.find_checkouts(root, third_party.resolve_third_party_directory(None))
    if not declarations:
        print(f"{root} declares no dependency in cmake/third_party/*.cmake or .gitmodules")
    has_failed = False
    for declaration in declarations:
        _print_declaration(declaration)
        name = third_party.get_library_name(declaration.name)
        if name is None:
            print("  not needed for simulation")
            continue
        checkout = checkouts.pop(name, None)
        if checkout is None and fetch:
            sys.stdout.flush()
            try:
                checkout = fetch_dependency(declaration)
            except InputError as error:
                print(f"error: {error}", file=sys.stderr)
                has_failed = True
                continue
        print(f"  {_describe_checkout(checkout, declaration.revision)}")
    for name, checkout in checkouts.items():
        print(f"{name}\n  not declared\n  found in {checkout}")
    if has_failed:
        raise typer.Exit(2)
