"""The process that keeps a test's network alive: `unshare --net --mount python THIS FD FOLDER`.

For each request, a family, a type and a protocol, it sends back a socket of this network.
With the path of a Unix socket as its only argument, it does the same from inside a sandbox.
"""

import socket
import subprocess
import sys

_SET_UP = """
set -e
ip link set lo up
ip address add 192.0.2.1/24 dev lo
for name in hosts nsswitch.conf resolv.conf; do
    test ! -e /etc/$name || mount --bind "$1/$name" /etc/$name
done
"""


def hold(descriptor, folder):
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "more than loopback is here"
    subprocess.run(["sh", "-c", _SET_UP, "sh", folder], check=True)
    give_sockets(socket.socket(fileno=int(descriptor)))


def call_back(path):
    test = socket.socket(socket.AF_UNIX)
    test.connect(path)
    give_sockets(test)


def give_sockets(test):
    with test:
        while request := test.recv(3):
            with socket.socket(*request) as made:
                socket.send_fds(test, [b"."], [made.fileno()])


if __name__ == "__main__":
    (hold if len(sys.argv) == 3 else call_back)(*sys.argv[1:])
