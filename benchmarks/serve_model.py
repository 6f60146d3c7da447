"""Serve graphwright's embedded model on loopback for every tool in a comparison, with one cap on all replies.

    python -m benchmarks.serve_model [--port 8102] [--model embedded] [--reply-tokens 900]

It takes any key, so it is open to every program on this machine while it runs.
"""

import argparse
import asyncio
import contextlib

from benchmarks.loopback import listen, serving
from benchmarks.relay import Relay, connect
from graphwright.errors import GraphwrightError
from graphwright.models.embedded.backend import EmbeddedBackend, is_embedded


async def serve(model: str, port: int, reply_tokens: int) -> None:
    with listen(port) as listener, contextlib.closing(EmbeddedBackend(model, print, progress_bar=True)) as backend:
        await backend.start()
        async with connect(*backend.access) as server, serving(Relay(server, reply_tokens).app, listener) as url:
            print(f"OPENAI_BASE_URL={url}", flush=True)
            await asyncio.Event().wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--port", type=int, default=8102)
    parser.add_argument("--model", default="embedded", help='"embedded", or the path of a .gguf file')
    parser.add_argument("--reply-tokens", type=int, default=900, help="0: no cap")
    options = parser.parse_args()
    if not is_embedded(options.model):
        parser.error(f"{options.model} is not an embedded model")
    try:
        with contextlib.suppress(KeyboardInterrupt):
            asyncio.run(serve(options.model, options.port, options.reply_tokens))
    except (GraphwrightError, OSError) as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    main()
