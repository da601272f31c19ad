"""Changes a hub's tables behind its back."""

from contextlib import closing

from headwater.store.store import Store


def sql(location, statement, *values):
    with closing(Store(location)) as store, store.write() as session:
        return session.rows(statement, *values)


def found(report):
    assert report.ok == (not report.faults)
    return [(fault.kind, fault.where) for fault in report.faults]
