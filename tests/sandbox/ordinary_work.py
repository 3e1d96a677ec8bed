"""What test suites do with files, programs, terminals and sockets. It must print the same in any sandbox.

Usage: FILE PART TEMP_FOLDER, in a folder that holds `FILES`.
"""

import array
import ctypes
import errno
import os
import pty
import random
import resource
import socket
import stat
import subprocess
import sys
import threading

FILES = {
    f"{folder}{name}": f"{folder}{name}\n" for folder in ("a/", "a/a/", "a/b/", "b/", "b/a/") for name in "cd"
}


def tree(top):
    for name in sorted(os.listdir(top)):
        status = os.lstat(path := f"{top}/{name}")
        yield path, stat.filemode(status.st_mode)
        if stat.S_ISDIR(status.st_mode):
            yield from tree(path)
        else:
            yield os.readlink(path) if os.path.islink(path) else read(path)


def read(path):
    with open(path) as file:
        return file.read()


def write(path, mode, text):
    with open(path, mode) as file:
        file.write(text)


def random_changes(temp):
    """Each round has a folder of its own with real files in it."""
    for seed in sorted(one for one in os.listdir() if one.isdigit()):
        dice = random.Random(int(seed))
        for step in range(60):
            one, other = (
                "/".join([seed, *dice.choices("aabbcd", k=dice.randint(1, 3))]) for _ in ("one", "other")
            )
            function, *arguments = dice.choice(
                [
                    *[(os.rename, one, other)] * 3,
                    *[(os.unlink, one), (os.rmdir, one), (os.mkdir, one)] * 2,
                    (os.symlink, dice.choice(["a", "c", "b/a"]), one),
                    (write, one, dice.choice("wax"), str(step)),
                    (os.chmod, one, dice.choice([0o755, 0o700])),
                    (os.truncate, one, 2),
                    (read, one),
                    (lambda path: sorted(os.listdir(path)), one),
                    (lambda path: os.path.relpath(os.path.realpath(path, strict=True)), one),
                ]
            )
            try:
                print(seed, function.__name__, arguments, function(*arguments))
            except OSError as error:
                # Of two faults in one rename, either may be named.
                print(
                    seed, function.__name__, arguments, function is os.rename or errno.errorcode[error.errno]
                )
        print(*tree(seed))


def shell(script, *arguments):
    done = subprocess.run(["bash", "-ec", script, "bash", *arguments], capture_output=True, text=True)
    print(done.returncode, done.stdout, done.stderr)


def programs(temp):
    shell(
        """here=$PWD; mkdir -p new/bin "$1/bin"; cp /bin/echo new/bin/; cp /bin/echo "$1/bin"
        "$here/new/bin/echo" by its real path; "$1/bin/echo" in tmp; ./kept/echo a real one
        printf '#!%s/new/bin/echo -n\\n' "$here" > new/script; chmod +x new/script
        "$here/new/script" 'an argument' | sed "s|$here||"; (cd new && ./script)
        printf 'echo with no first line\\n' > "$1/bare"; chmod +x "$1/bare"; "$1/bare"
        ./kept/script one; sed -i s/real/changed/ kept/script; ./kept/script two
        test "$(env -C "$here/new" pwd -P)" = "$here/new"; test "$(env -C "$1/bin" pwd -P)" = "$1/bin"
        cp /bin/readlink new/; test "$(new/readlink /proc/self/exe)" = "$here/new/readlink"
        git clone -q . "$1/clone"; git -C "$1/clone" ls-files a/a; git mv b moved; git status --short moved
        "$2" -m venv --without-pip "$1/venv"; "$1/venv/bin/python" -c 'import sys; print(sys.prefix)'
        mkfifo "$1/pipe"; echo a pipe > "$1/pipe" & cat "$1/pipe" <(echo another) /dev/stdin <<< here
        (umask 027; touch made; mkdir folder; stat -c %a made folder)
        tar cf - a | tar xf - -C "$1"; diff -r a "$1/a"
        ln -s a/c link; touch -h -d 2001-01-01 link; stat -c %y link; ln a/c hard; stat -c %h a/c""",
        temp,
        sys.executable,
    )


def large_folders(temp):
    for number in range(1500):
        write(f"a/{number:060}", "w", "")
    os.unlink("a/c")
    print(len(names := os.listdir("a")), len(set(names)), "c" in names)
    shell("find a -type f | wc -l; rm -r a; ls")


def background_jobs(temp):
    loop = (
        "for job in $(seq 150); do /bin/true & for n in 1 2 3 4 5 6; do test -d a || echo missed; done; done"
    )
    shell('sh -c "$1"', loop)


def out_of_descriptors(temp):
    resource.setrlimit(resource.RLIMIT_NOFILE, (20, 20))
    held = []
    try:
        while True:
            held.append(os.open("a/c", os.O_RDONLY))
    except OSError as error:
        print(len(held), error)


def terminals(temp):
    main, other = pty.openpty()
    os.write(main, b"typed\n")
    with open(os.ttyname(other)) as again:
        print(again.isatty(), again.readline())
    child, main = pty.fork()
    if not child:
        os.execvp("sh", ["sh", "-c", "test -t 1 && echo on a terminal > /dev/tty"])
    print(os.read(main, 13), os.waitpid(child, 0)[1])


def sockets(temp):
    for path in (f"{temp}/socket", "a/socket"):
        with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
            server.bind(path)
            server.listen()
            client.connect(path)
            socket.send_fds(client, [b"one", b"two"], [os.open("a/c", os.O_RDONLY)])
            data, (given,), _, _ = socket.recv_fds(server.accept()[0], 10, 1)
            print(server.getsockname() == client.getpeername() == path, data, os.read(given, 10))
    for family, places in [
        (socket.AF_INET, [("127.0.0.1", 0)] * 2),
        (socket.AF_UNIX, [f"{temp}/one", f"{temp}/two"]),
    ]:
        server, client = (socket.socket(family, socket.SOCK_DGRAM) for _ in places)
        server.bind(places[0])
        client.bind(places[1])
        client.sendto(b"ping", server.getsockname())
        data, sender = server.recvfrom(10)
        server.sendmsg([b"pong"], [], 0, sender)
        print(data, client.recv(10))
    one, other = socket.socketpair()
    sending = threading.Thread(target=lambda: (one.sendmsg([array.array("b", bytes(1 << 20))]), one.close()))
    sending.start()
    print(len(other.makefile("rb").read()))


def watching(temp):
    libc = ctypes.CDLL(None)
    for folder in ("a", temp):
        watcher = libc.inotify_init()
        libc.inotify_add_watch(watcher, os.fsencode(folder), 0x100)
        write(f"{folder}/seen", "w", "")
        print(os.read(watcher, 100)[16:].rstrip(b"\0"))


if __name__ == "__main__":
    os.makedirs(sys.argv[2], exist_ok=True)
    globals()[sys.argv[1]](sys.argv[2])
