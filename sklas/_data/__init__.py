"""The one way that data gets in, and the files that it goes out to."""
