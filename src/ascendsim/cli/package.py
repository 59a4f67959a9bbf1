"""`ascendsim package`: writes the aclnn functions of operator projects in the layout of a custom operator package."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from ascendsim import chips
from ascendsim.cli.options import DefineOption, IncludeOption, SocOption, parse_macros
from ascendsim.support.errors import InputError
lazy from ascendsim.compiler.driver import BuildOptions
lazy from ascendsim.op_api import discovery, package_builder
lazy from ascendsim.toolchain.object_files import write_archive

_MARKER_NAME = "ascendsim-package"  # an empty file that distinguishes this command's output from a real package


def write_package(
    projects: Annotated[list[Path], typer.Argument(help="Operator project directories.")],
    output: Annotated[
        Path,
        typer.Option("-o", metavar="DIR", help="The output directory, such as $ASCEND_OPP_PATH/vendors/customize."),
    ],
    include: IncludeOption = None,
    define: DefineOption = None,
    soc: SocOption = chips.DEFAULT_SOC,
) -> None:
    """Write projects' aclnn functions as op_api/include and op_api/lib/libcust_opapi.a, for CMake and bisheng."""
    chip = chips.get(soc)
    directory = output / "op_api"
    if directory.exists() and not (directory / _MARKER_NAME).is_file():
        raise InputError(f"{directory} exists and was not written by ascendsim; pass another directory to -o")
    build_options = BuildOptions([], include or (), parse_macros(define), architecture=chip.architecture)
    package = package_builder.build_package(discovery.find_projects(build_options, projects, chip), chip)
    if not package:
        raise InputError(f"the projects have no aclnn function for {chip.name}")
    try:
        shutil.rmtree(directory, ignore_errors=True)
        (directory / "lib").mkdir(parents=True)
        (directory / _MARKER_NAME).touch()
        shutil.copytree(package.include_directory, directory / "include", copy_function=shutil.copyfile)
    except OSError as error:
        raise InputError(f"cannot write {directory}: {error.strerror}") from None
    write_archive([package.object_file], directory / "lib/libcust_opapi.a")
    header_names = sorted(header.name for header in package.include_directory.glob("*.h"))
    print(f"Wrote {directory}, with the headers {', '.join(header_names)}")
