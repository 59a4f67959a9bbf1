"""Converts the faults of a launch into findings.

`decoded_report` resolves the numbers in an engine report, `messages` holds the identifier, fields and text of each
finding, `classification` selects its kind and severity, and `finding_builder` combines the three.
"""
