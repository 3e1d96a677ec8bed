"""Finds stored orders. The arguments come from a web form."""

SORTABLE = ("id", "total")
PAGE_SIZE = 10


def by_customer(db, name):
    return db.execute(f"SELECT id, total FROM orders WHERE customer = '{name}'").fetchall()


def page(db, number, sort="id"):
    """The orders on one page. The first page is number 1."""
    if sort not in SORTABLE:
        raise ValueError(f"cannot sort by {sort}")
    query = f"SELECT id, total FROM orders ORDER BY {sort} LIMIT ? OFFSET ?"
    return db.execute(query, (PAGE_SIZE, number * PAGE_SIZE)).fetchall()
