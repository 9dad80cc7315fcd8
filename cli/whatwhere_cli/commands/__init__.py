"""One module a command, each with `add_arguments(parser)` and `run(arguments)`.

A module's docstring is the command's help. `run` returns the exit status, or None for success, and
imports the heavy libraries itself, so that `--help` stays quick.
"""
