"""The identifier, fields and text of each finding, in one module for each subject."""
