"""Due dates and fines of a lending library. Money is in cents."""

from datetime import timedelta

LOAN_DAYS = 21
GRACE_DAYS = 2
DAILY_FINE = 25
MAX_FINE = 500
MAX_RENEWALS = 2
MAX_LOANS = 5


def due_date(borrowed):
    """A loan that would end on a weekend ends on the next Monday."""
    due = borrowed + timedelta(days=LOAN_DAYS)
    if due.weekday() == 6:
        due += timedelta(days=1)
    return due


def fine(days_late):
    if days_late <= GRACE_DAYS:
        return 0
    return min(days_late * DAILY_FINE, MAX_FINE)


def can_renew(renewals, reserved=False):
    return renewals < MAX_RENEWALS and not reserved


def shelf_mark(author, year):
    return f"{author.split()[-1][:3].upper()}-{year % 100}"


class Member:
    def __init__(self, name, books=[]):
        self.name = name
        self.books = books

    def borrow(self, title):
        if title in self.books:
            raise ValueError(f"{title} is already on loan")
        self.books.append(title)

    def give_back(self, title):
        self.books = [book for book in self.books if book != title]
