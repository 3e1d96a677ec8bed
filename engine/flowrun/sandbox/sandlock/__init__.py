"""The back end for Linux without user namespaces: an overlay without mounts.

Landlock lets a command read the system's programs and its own files, and little else. Each system call that
names a file stops in the kernel, and the launcher answers it from the view that a mount namespace would give.
A call that is left to the kernel is still under Landlock, so changing a path after it was read gains nothing.

backend.py and layout.py run in flowrun. The rest runs in the launcher, and imports little.
"""
