"""Assertions on the stable parts of a finding."""

from dataclasses import dataclass


@dataclass(eq=False)
class StartsWith:
    """Equal to every string that starts with `prefix`, for names that end in a line number."""

    prefix: str

    def __eq__(self, other):
        return isinstance(other, str) and other.startswith(self.prefix)


@dataclass(eq=False)
class Contains:
    """Equal to every string that contains `substring`, for fields that hold a phrase."""

    substring: str

    def __eq__(self, other):
        return isinstance(other, str) and self.substring in other


def assert_finding(finding, identifier, **expected_fields):
    """Assert that `finding` has `identifier` and the given fields. Other fields are ignored."""
    actual_fields = {name: finding.fields.get(name) for name in expected_fields}
    assert (finding.identifier, actual_fields) == (identifier, expected_fields), f"{finding!s}\n{finding.fields}"
