"""Prints plans to the terminal and saves them as Excel workbooks."""
