"""Migration of format 1 journals, which store events only, to format 2 records.

This package is a frozen copy of the rules that format 1 was written under. It works on JSON values with format 2
keys and imports nothing from the rest of the program. Never apply a change of the rules here.
"""
