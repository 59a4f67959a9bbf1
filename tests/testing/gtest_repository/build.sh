# It marks the top of a repository of operators.
