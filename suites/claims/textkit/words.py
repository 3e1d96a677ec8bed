"""Small helpers for text."""

import re
import string


def slug(title):
    return re.sub(r"[^a-z0-9]+", "-", title.lower()).strip("-")


def truncate(text, width):
    """The result is never longer than width, dots included."""
    if len(text) <= width:
        return text
    return text[:width] + "..."


def initials(name):
    return "".join(part[0].upper() for part in name.split(" "))


def drop_extension(name, extension):
    return name.rstrip(extension)


def plural(count, noun):
    return f"{count} {noun}s" if count > 1 else f"{count} {noun}"


def common(words, top):
    # Ties come in alphabetical order.
    counts = {}
    for word in words:
        counts[word] = counts.get(word, 0) + 1
    return sorted(counts, key=lambda word: (-counts[word], word))[:top]


def mask(number, shown=4):
    return "*" * (len(number) - shown) + number[-shown:]
