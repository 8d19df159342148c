"""Run inside a network namespace that has only loopback: an agent, and a runner whose one way out is a Unix socket.

Usage: private_network.py UNIX_SOCKET SERVER_PORT AGENT_PORT
"""

import asyncio
import json
import subprocess
import sys
from contextlib import suppress

from aiohttp import web


async def splice(one, other):
    async def pump(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)
                await writer.drain()
        writer.close()

    await asyncio.gather(pump(one[0], other[1]), pump(other[0], one[1]))


async def chat(request):
    said = (await request.json())["messages"][-1]["content"]
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    for delta, finish in (({"content": "Inside: "}, None), ({"content": said}, None), ({}, "stop")):
        await response.write(
            f"data: {json.dumps({'choices': [{'delta': delta, 'finish_reason': finish}]})}\n\n".encode()
        )
    await response.write(b"data: [DONE]\n\n")
    return response


async def main(unix_socket, server_port, agent_port):
    from greenroom.cli.runner import runner

    async def way_out(*inside):
        await splice(inside, await asyncio.open_unix_connection(unix_socket))

    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    app = web.Application()
    app.router.add_post("/v1/chat/completions", chat)
    await (site := web.AppRunner(app)).setup()
    await web.TCPSite(site, "127.0.0.1", int(agent_port)).start()
    async with await asyncio.start_server(way_out, "127.0.0.1", int(server_port)):
        await asyncio.to_thread(runner, f"127.0.0.1:{server_port}", name="lab", allow=f"127.0.0.1:{agent_port}")


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
