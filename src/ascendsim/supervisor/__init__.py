"""Runs work in child processes, so that a crash or a timeout becomes a finding.

monitor, reporter, events   the parent's side, the child's side, and the messages between them
startup, worker_observer    how a child runs a program or a script, and reports its builds and launches
pool, worker, fork_server   the worker processes of `test` and `tune`, which fork a child for each task
preload                     what a worker loads before it forks
user_code                   loads the user's Python files in a child
display, progress           terminal output for one child, and for a pool of workers
"""
