"""Digests of code, which tie each stored result to the code that made it.

`released.json` holds a digest of every definition that a result can depend on. A task's key names
the definitions that it reaches and that differ from those. So released code keeps its keys, edited
code gets its own, and undoing an edit brings the old results back.
"""
