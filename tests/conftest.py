"""Settings for all tests."""

import signal


def pytest_configure():
    # A shell starts a background job with SIGINT ignored. The tests of Ctrl-C, and their subprocesses, need the signal.
    signal.signal(signal.SIGINT, signal.default_int_handler)
