"""JSON records as rows that a test can compare at a glance."""


def pick(records, *keys):
    return [tuple(record[key] for key in keys) for record in records]
