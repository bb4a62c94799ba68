from replication.store.keys import key_of


def keys(run, tasks):
    lookup = run.lookup()
    return [key_of(t.study, t.identity(lookup.describe(t), lookup.code)) for t in tasks]
