"""The operator projects whose aclnn functions the running program was linked with."""

import functools
from pathlib import Path
from typing import Any, Literal

import msgspec

from ascendsim.acl import operators
from ascendsim.acl.declarations import internal_function
from ascendsim.acl.session import Session
from ascendsim.chips import Chip
from ascendsim.op_api import discovery, generated_functions
from ascendsim.projects import layout
from ascendsim.projects.host_code import host_library
from ascendsim.projects.launch_plan import LaunchPlanner
from ascendsim.projects.layout import Project
from ascendsim.runtime.kernel_output import read_c_string
from ascendsim.support.errors import InputError


class GeneratedFunction(msgspec.Struct):
    project: str  # its directory
    operator: str
    function: str
    prototypes: list[str]  # when the package was built, to detect a later change of the definition


class Manifest(msgspec.Struct):
    """The contents of a package. It is embedded in the object file as JSON, so its keys are a stored format."""

    version: Literal[1] = 1
    projects: list[str] = []
    # Other projects of the repository, whose op_api the package uses.
    sibling_projects: list[str] = msgspec.field(default_factory=list, name="neighbors")
    include_dirs: list[str] = []
    defines: dict[str, Any] = {}
    generated: list[GeneratedFunction] = []
    hand_written: list[str] = []  # function names

    def load_project(self, directory: str) -> Project:
        """Return the project in `directory`, with the package's include directories and macros."""
        return layout.find_project(directory, tuple(map(Path, self.include_dirs)), tuple(self.defines.items()))


_manifests: list[Manifest] = []
get_host = functools.cache(host_library.load_host_library)
get_planner = functools.cache(LaunchPlanner)


@functools.cache
def find_planner(operator: str, chip: Chip) -> LaunchPlanner | None:
    """Return the planner of the registered project that defines `operator`, or None if there is no such project.

    A sibling project is considered only if it is named after `operator` and has a kernel for `chip`.
    """
    for manifest in _manifests:
        projects = [manifest.load_project(directory) for directory in manifest.projects]
        for directory in manifest.sibling_projects:
            if layout.is_same_name(Path(directory).name, operator):
                sibling = manifest.load_project(directory)
                if discovery.has_kernel_for(sibling, chip):
                    projects.append(sibling)
        for project in projects:
            if operator in get_host(project).operator_names:
                return get_planner(project, operator)
    return None


@internal_function("void UseProjects(const char* manifest)")
def _register_manifest(session: Session, manifest_address: int) -> None:
    """Register the projects and functions of a package. Its static initializer calls this."""
    manifest = msgspec.json.decode(read_c_string(manifest_address), type=Manifest)
    _manifests.append(manifest)
    operators.PROJECT_FUNCTION_NAMES.update(manifest.hand_written, (entry.function for entry in manifest.generated))
    for entry in manifest.generated:
        planner = get_planner(manifest.load_project(entry.project), entry.operator)
        definition = planner.get_definition(session.device.chip)
        if list(generated_functions.register_functions(planner, definition, entry.function)) != entry.prototypes:
            raise InputError(
                f"the definition of {entry.operator} has changed; run `ascendsim package` and rebuild the program"
            )
