"""The journal file format: its stored keys, its codec, and migration from earlier formats."""
