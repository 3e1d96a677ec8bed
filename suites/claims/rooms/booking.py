"""Books meeting rooms. A slot is (start, end), in minutes after midnight."""

OPENS = 8 * 60
CLOSES = 18 * 60


def minutes(clock):
    hours, rest = clock.split(":")
    return int(hours) * 60 + int(rest)


def clock(total):
    return f"{total // 60}:{total % 60:02}"


def overlap(one, other):
    return one[0] < other[1] and other[0] < one[1]


def is_open(slot):
    return slot[0] >= OPENS and slot[1] < CLOSES


def merge(slots):
    merged = []
    for start, end in sorted(slots):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], end)
        else:
            merged.append((start, end))
    return merged


def price(slot):
    return -(-(slot[1] - slot[0]) // 30) * 6
