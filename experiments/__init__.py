"""The paper's experiments. Each is `python -m experiments.NAME DATA -o DIR`: see docs/paper.md."""
