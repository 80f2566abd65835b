"""Carries connections between a port on loopback and a socket file, and so in and out of a private network.

`relay.py FOLDER API_PORT` is the outer end. `relay.py FOLDER API_PORT OWN_PORT COMMAND...` is the inner one.
`relay.py service FOLDER PORT` leads from a port outside to the inner OWN_PORT.
"""

import asyncio
import contextlib
import sys
from functools import partial


async def _copy(reader, writer):
    with contextlib.suppress(OSError), contextlib.closing(writer):
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()


async def _carry(connect, reader, writer):
    with contextlib.suppress(OSError), contextlib.closing(writer):
        far_reader, far_writer = await connect()
        await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))


def file_to_port(file, port):
    return asyncio.start_unix_server(partial(_carry, partial(asyncio.open_connection, "127.0.0.1", port)), file)


def port_to_file(port, file):
    return asyncio.start_server(partial(_carry, partial(asyncio.open_unix_connection, file)), "127.0.0.1", port)


async def outside(folder, api_port):
    await (await file_to_port(f"{folder}/api", api_port)).serve_forever()


async def service(folder, port):
    await (await port_to_file(port, f"{folder}/own")).serve_forever()


async def inside(folder, api_port, own_port, *command):
    async with await port_to_file(api_port, f"{folder}/api"), await file_to_port(f"{folder}/own", own_port):
        process = await asyncio.create_subprocess_exec(*command)
        sys.exit(await process.wait())


if __name__ == "__main__":
    if sys.argv[1] == "service":
        asyncio.run(service(*sys.argv[2:]))
    else:
        asyncio.run(inside(*sys.argv[1:]) if sys.argv[3:] else outside(*sys.argv[1:]))
