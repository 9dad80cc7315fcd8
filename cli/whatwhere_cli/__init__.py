"""The `whatwhere` command."""
