"""DataCopy and DataCopyPad, which copy data between memories."""
