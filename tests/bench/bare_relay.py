"""The least that a relay can do: it parses each message and passes it on, and checks nothing."""

import asyncio
import subprocess
import sys

from proxy.server.transport.framing import Decoder, encode
from proxy.server.transport.stdio import read_chunks
from proxy.util.units import MB


async def main():
    server = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    ended = asyncio.Event()

    def relay(source, target):
        decoder = Decoder(MB)

        def on_chunk(chunk):
            for message in decoder.feed(chunk):
                target.write(encode(message) + b"\n")
                target.flush()
            if not chunk:
                ended.set()

        read_chunks(source.fileno(), on_chunk)

    relay(sys.stdin, server.stdin)
    relay(server.stdout, sys.stdout.buffer)
    await ended.wait()
    server.kill()


asyncio.run(main())
