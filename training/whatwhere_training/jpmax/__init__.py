"""JPMAX (Becker, 1994): categories from the fact that a thing stays itself from one frame to the next."""
