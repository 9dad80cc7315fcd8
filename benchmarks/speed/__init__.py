"""Speed through every interface, each beside its baseline in the same run."""
