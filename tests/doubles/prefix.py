"""A request's prefixes, by which the API both caches and binds thinking blocks to their history."""

import hashlib
import json

from tests.doubles.request import as_blocks

SHORTEST_ENTRY = 1024
LOOK_BACK = 20


def tokens(size):
    return -(-size // 4)


class Prefixes:
    """For each block, in the order tools, system, messages: the digest and the tokens up to its end."""

    def __init__(self, request):
        body = request.conversation
        self.ends, self.breakpoints, self.before_message = [], [], []
        self._hash, self._tokens = hashlib.sha1(request.model.encode()), 0
        self._add("tools", body.get("tools", ()))
        self._add("system", as_blocks(body.get("system", ())))
        for message in body["messages"]:
            self.before_message.append(self._hash.hexdigest())
            self._add(message["role"], as_blocks(message["content"]))
        self.whole, self.tokens = self._hash.hexdigest(), self._tokens

    def _add(self, role, blocks):
        self._hash.update(role.encode())
        for block in blocks:
            if "cache_control" in block:
                self.breakpoints.append(len(self.ends))
            plain = json.dumps(
                {key: value for key, value in block.items() if key != "cache_control"}, sort_keys=True
            )
            self._hash.update(plain.encode())
            self._tokens += tokens(len(block.get("text", plain)))
            self.ends.append((self._hash.hexdigest(), self._tokens))


def signature(prefix, thinking):
    return hashlib.sha1((prefix + json.dumps(thinking)).encode()).hexdigest()


class Cache:
    def __init__(self):
        self._entries = set()

    def usage(self, prefixes):
        """What the request is billed, by the entries that are readable now."""
        reachable = (
            end for mark in prefixes.breakpoints for end in prefixes.ends[max(0, mark - LOOK_BACK) : mark + 1]
        )
        read = max((count for digest, count in reachable if digest in self._entries), default=0)
        cached = max((count for _, count in _entries_of(prefixes)), default=0)
        return {
            "input_tokens": prefixes.tokens - cached,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": cached - read,
        }

    def write(self, prefixes):
        self._entries.update(digest for digest, _ in _entries_of(prefixes))


def _entries_of(prefixes):
    return [prefixes.ends[mark] for mark in prefixes.breakpoints if prefixes.ends[mark][1] >= SHORTEST_ENTRY]
