# With common/inc, this directory marks the root of a repository.
