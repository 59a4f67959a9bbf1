"""The program of `ascendsim run`: a Python script, a linked program, or sources with options and libraries."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ascendsim import chips
from ascendsim.compiler import driver
from ascendsim.op_api import discovery
from ascendsim.projects.third_party import find_include_directories
from ascendsim.runtime.device import Device
from ascendsim.support.auto_sync import COMMAND_LINE_SOURCE, AutoSyncSetting
from ascendsim.support.errors import InputError
from ascendsim.toolchain.options import OutputKind, parse_options
lazy from ascendsim.loader import build_metadata
lazy from ascendsim.op_api import package_builder
lazy from ascendsim.toolchain import linker

_DEBUG_FLAGS = ("-O0", "-g")


class Program:
    """Validates the inputs of `ascendsim run`, and builds them on demand.

    `build_options` has the files, -I and -D of the command line, and `compiler_arguments` its -l, -L and --cxxflags.
    `project_directories` and `soc` are the values of --project and --soc.
    """

    def __init__(
        self,
        build_options: driver.BuildOptions,
        compiler_arguments: Sequence[str],
        for_debugger: bool,
        project_directories: Sequence[Path] = (),
        soc: str | None = None,
    ) -> None:
        options = parse_options([*compiler_arguments, *(_DEBUG_FLAGS if for_debugger else ())])
        if (
            options.output_kind is not OutputKind.PROGRAM
            or options.output
            or options.dependency_flags
            or options.sources
        ):
            raise InputError("--cxxflags must be options for building a program, without source files, -c, -o or -M")
        files = [Path(source) for source in build_options.sources]
        options.inputs = [*files, *options.inputs]
        self._options = options
        self._chip = chips.get(soc or options.soc or chips.DEFAULT_SOC)
        self._build_options = replace(
            build_options,
            sources=options.sources,
            flags=options.flags,
            preprocessor_flags=options.preprocessor_flags,
            architecture=self._chip.architecture,
        )
        self._for_debugger = for_debugger
        self._project_directories = project_directories

        first_file = files[0]
        metadata = build_metadata.read_metadata(first_file) if len(files) == 1 else None
        self._linked_path = first_file.absolute() if metadata and metadata.is_program else None
        self.is_script = len(files) == 1 and first_file.suffix.lower() == ".py"
        needs_build = not (self.is_script or self._linked_path)
        self.name = first_file.stem if needs_build else str(first_file)  # argv[0]
        if not needs_build and (compiler_arguments or project_directories):
            raise InputError(f"-l, -L, --cxxflags and --project do not apply to {first_file}, which needs no build")
        if self._linked_path and (build_options.defines or build_options.include_dirs):
            raise InputError(f"-I and -D do not apply to {first_file}, which is already built")

    @property
    def _needs_linker(self) -> bool:
        """Whether the build needs more than the compiler driver, which accepts only sources."""
        return self._for_debugger or self._options.inputs != self._build_options.sources

    def _add_projects(self) -> None:
        """Add the aclnn functions of the program's operator projects. Their headers hide the built-in ones."""
        chip = self._chip
        projects = discovery.find_projects(self._build_options, self._project_directories, chip)
        if not projects:
            return
        if package := package_builder.build_package(projects, chip, discovery.list_program_files(self._build_options)):
            directories = [package.include_directory, *self._build_options.include_dirs]
            self._build_options = replace(self._build_options, include_dirs=directories)
            self._options.inputs.append(package.object_file)

    def _add_third_party_includes(self) -> None:
        directories = [*self._build_options.include_dirs, *find_include_directories(self._build_options.sources)]
        self._build_options = replace(self._build_options, include_dirs=list(dict.fromkeys(directories)))

    def build(self) -> Path:
        """Build the program if necessary, and return the path of the shared library for the simulator to load."""
        if self._linked_path:
            return self._linked_path
        self._add_projects()
        self._add_third_party_includes()
        if not self._needs_linker:
            return driver.build_library(replace(self._build_options, link_flags=self._options.flags))
        self._linked_path = linker.link_cached_program(self._options, self._build_options)
        return self._linked_path

    def configure_device(self, requested: Device, soc: str | None) -> Device:
        """Return the `requested` device with the program's --npu-soc and --cce-auto-sync applied.

        `soc`, the value of --soc, takes precedence. A program with objects or libraries is linked to read its settings.
        """
        settings = build_metadata.DeviceSettings(self._options.soc, self._options.auto_sync)
        if (self._linked_path or self._needs_linker) and (metadata := build_metadata.read_metadata(self.build())):
            settings = metadata.settings
        auto_sync = requested.auto_sync and settings.auto_sync is not False
        return replace(requested, soc=soc or settings.soc or requested.soc, auto_sync=auto_sync)

    def explain_auto_sync(self, requested: Device, effective: Device) -> AutoSyncSetting:
        """Return the setting of the program's own kernels. `effective` is the result of `configure_device`."""
        if not requested.auto_sync:
            return AutoSyncSetting(False, COMMAND_LINE_SOURCE)
        if not self._options.auto_sync:
            return AutoSyncSetting(False, "--cce-auto-sync=off in --cxxflags")
        if not effective.auto_sync:
            return AutoSyncSetting(False, f"--cce-auto-sync=off in the build of {self.name}")
        return AutoSyncSetting()
