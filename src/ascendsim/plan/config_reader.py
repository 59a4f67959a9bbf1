"""Reads the JSON files that describe a model or a chip. Errors name the file and the missing or invalid key."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from ascendsim import chips
from ascendsim.plan.dimensions import MB, require_integer
from ascendsim.support.errors import InputError
from ascendsim.tiling.sizes import MAX_SIZE

type ConfigSource = str | os.PathLike[str] | Mapping[str, Any]

MAX_CONFIG_BYTES = 64 * MB  # a larger file is probably the model's weights, passed by mistake


def get_config_path(path: str | os.PathLike[str]) -> Path:
    """Return `path`, or the path of its config.json if it is a directory."""
    return Path(path, "config.json") if os.path.isdir(path) else Path(path)


def is_hardware_file(soc: str) -> bool:
    """Return whether `soc` is the path of a tiled chip's hardware file, and not the name of an Ascend chip."""
    is_chip_name = soc.lower() in map(str.lower, chips.list_part_names())
    return not is_chip_name and (soc.lower().endswith(".json") or os.path.exists(soc))


def load_config(input_path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return the JSON object in the file `input_path`, or in its config.json if it is a directory."""
    path = get_config_path(input_path)
    try:
        with path.open("rb") as file:
            data = file.read(MAX_CONFIG_BYTES + 1)
        if len(data) > MAX_CONFIG_BYTES:
            raise InputError(f"{path} is larger than {MAX_CONFIG_BYTES // MB} MiB, the limit for a config file")
        config = json.loads(data)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(config, dict):
        raise InputError(f"{path} must contain a JSON object, got {type(config).__name__}")
    return config


class ConfigReader:
    """A JSON object whose values are validated as they are read. A null is equivalent to a missing key.

    Error messages start with `source`, and `prefix` is the object's path in that file, such as "text_config.". A key
    is required unless its getter has a default.
    """

    def __init__(self, values: Mapping[str, Any], source: str, prefix: str = "") -> None:
        self.values = values
        self.source = source
        self.prefix = prefix

    @classmethod
    def from_source(cls, source: ConfigSource, description: str) -> Self:
        """Read a file, a directory or a dict. For a dict, `description` replaces the file name in messages."""
        if isinstance(source, Mapping):
            return cls(source, description)
        if not isinstance(source, str | os.PathLike):
            raise InputError(f"{description} must be a path or a dict, got {type(source).__name__}")
        return cls(load_config(source), str(get_config_path(source)))

    def __contains__(self, key: str) -> bool:
        return self.values.get(key) is not None

    def make_error(self, message: str) -> InputError:
        """Return an error whose `message` is prefixed with the name of the file."""
        return InputError(f"{self.source}: {message}")

    def with_defaults(self, defaults: Mapping[str, Any]) -> ConfigReader:
        """Return a copy in which missing keys have the values in `defaults`."""
        provided = {key: value for key, value in self.values.items() if value is not None}
        return ConfigReader({**defaults, **provided}, self.source, self.prefix)

    def _get_value(self, key: str, default: Any, expected_type: Any = object, type_description: str = "") -> Any:
        value = self.values[key] if key in self else default
        if value is None:
            raise self.make_error(f"the key {self.prefix}{key} is missing")
        if not isinstance(value, expected_type):
            raise self.make_error(f"{self.prefix}{key} must be {type_description}, got {value!r:.60}")
        return value

    def get_size(self, key: str, default: int | None = None, minimum: int = 1, maximum: int = MAX_SIZE) -> int:
        """Return an integer from `minimum` to `maximum`."""
        size = require_integer(self._get_value(key, default), f"{self.source}: {self.prefix}{key}", minimum)
        if size > maximum:
            raise self.make_error(f"{self.prefix}{key} must be at most {maximum}, got {size}")
        return size

    def get_count(self, key: str) -> int:
        """Return a non-negative integer, or 0 if `key` is missing."""
        return self.get_size(key, 0, minimum=0)

    def get_number(self, key: str, allow_zero: bool = False) -> float:
        """Return a positive number; or 0, with `allow_zero`."""
        value = self._get_value(key, None, int | float, "a number")
        if isinstance(value, bool) or not (1e-12 <= value < 1e12 or (allow_zero and value == 0)):
            raise self.make_error(f"{self.prefix}{key} must be a positive number from 1e-12 to 1e12, got {value!r}")
        return float(value)

    def get_flag(self, key: str, default: bool = False) -> bool:
        """Return a Boolean. An integer is accepted too."""
        return bool(self._get_value(key, default, int, "true or false"))

    def get_string(self, key: str, default: str | None = None) -> str:
        """Return a string."""
        return str(self._get_value(key, default, str, "a string"))

    def get_list(self, key: str) -> list[Any]:
        """Return a list, which is empty if `key` is missing."""
        return list(self._get_value(key, [], list | tuple, "a list"))

    def get_section(self, key: str) -> ConfigReader:
        """Return a reader for a nested object."""
        return ConfigReader(self._get_value(key, None, Mapping, "an object"), self.source, f"{self.prefix}{key}.")
