"""The text of a finding, formatted from named fields."""

from ascendsim.findings import FieldValue, Finding, FindingKind, Location, Severity
from ascendsim.findings.catalog import get_finding_type


class Message:
    """The identifier, fields and text of one finding. The kind and severity are in `findings.catalog`.

    `text`, `hint`, `note` and `related_note` are `str.format` templates over `fields`. Pass text from the user's
    program only as a field, because it can contain braces. `note` is shown beside the source line of the instruction,
    and `related_note` beside the line of the second instruction, if the finding has one.
    """

    def __init__(
        self, identifier: str, text: str, hint: str = "", note: str = "", related_note: str = "", **fields: FieldValue
    ) -> None:
        self.identifier = identifier
        self.fields = fields
        self.text = text.format_map(fields)
        self.hint = hint.format_map(fields)
        self.note = note.format_map(fields)
        self.related_note = related_note.format_map(fields)

    @property
    def kind(self) -> FindingKind:
        """The kind of `identifier` in the catalog."""
        return get_finding_type(self.identifier).kind

    @property
    def severity(self) -> Severity:
        """The default severity of `identifier` in the catalog."""
        return get_finding_type(self.identifier).severity

    def create_finding(self, locations: tuple[Location, ...] = (), kernel: str = "") -> Finding:
        """Create the finding for this message, with the default severity."""
        return Finding(
            self.kind,
            self.severity,
            self.text,
            self.hint,
            locations,
            kernel,
            identifier=self.identifier,
            fields=self.fields,
        )
