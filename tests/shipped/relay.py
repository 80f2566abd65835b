"""Carries connections between a port on loopback and a socket file, and so in and out of a private network.

`relay.py FOLDER API_PORT` is the outer end. `relay.py FOLDER API_PORT POD_IP POD_PORTS COMMAND...` is the inner end.
`relay.py service FILE HOST PORT` leads from an address outside to the socket file of one of the POD_PORTS.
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


def file_to_port(file, port, host="127.0.0.1"):
    return asyncio.start_unix_server(partial(_carry, partial(asyncio.open_connection, host, port)), file)


def port_to_file(port, file, host="127.0.0.1"):
    return asyncio.start_server(partial(_carry, partial(asyncio.open_unix_connection, file)), host, port)


async def outside(folder, api_port):
    await (await file_to_port(f"{folder}/api", api_port)).serve_forever()


async def service(file, host, port):
    await (await port_to_file(port, file, host)).serve_forever()


async def inside(folder, api_port, pod_ip, pod_ports, *command):
    async with contextlib.AsyncExitStack() as servers:
        await servers.enter_async_context(await port_to_file(api_port, f"{folder}/api"))
        for port in pod_ports.split(","):
            await servers.enter_async_context(await file_to_port(f"{folder}/{port}", port, pod_ip))
        process = await asyncio.create_subprocess_exec(*command)
        sys.exit(await process.wait())


if __name__ == "__main__":
    if sys.argv[1] == "service":
        asyncio.run(service(*sys.argv[2:]))
    else:
        asyncio.run(inside(*sys.argv[1:]) if sys.argv[3:] else outside(*sys.argv[1:]))
