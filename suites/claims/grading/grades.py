"""Marks of a course, from 0 to 100."""

PASS_MARK = 50
BANDS = [(90, "A"), (75, "B"), (60, "C")]
BONUS = 5


def letter(mark):
    for least, name in BANDS:
        if mark > least:
            return name
    return "D" if passed(mark) else "F"


def passed(mark):
    return mark >= PASS_MARK


def final_mark(coursework, exam):
    return round((coursework + exam) / 2)


def late_mark(mark, days):
    # Each day costs a tenth of the mark.
    return max(mark - 10 * days, 0)


def best(marks, count):
    return sorted(marks, reverse=True)[:count]
