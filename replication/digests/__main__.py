"""`python -m replication.digests`, for a change to the package that changes no result."""

from replication.digests.edits import release

release()
