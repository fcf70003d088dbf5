"""The wait from Send to the first token of an answer about a picture, beside llama-server's."""

import argparse
import asyncio
import io
from pathlib import Path

from PIL import Image

from backend.documents.pictures import read_picture
from benchmarks.harness import compare, heading, row, session, settle
from benchmarks.peers import LlamaServer, with_picture

CONTEXT = 8192
QUESTION = "What is in this picture? Describe it in one sentence."
FIRST = {"max_tokens": 1, "temperature": 0}
PAUSES = (15, 3, 0)


def new_picture(number):
    """Draws a picture of a photograph's shape, unlike any other so that no cache has it.

    The time that a picture takes depends on its size alone.
    """
    image = Image.effect_mandelbrot((1280, 960), (-2 + number / 100, -1.2, 1, 1.2), 50)
    image.save(saved := io.BytesIO(), "JPEG")
    return read_picture(saved.getvalue(), "fractal.jpg")


async def ask(ours, picture, pause):
    await settle(ours)
    await ours.chat.outbox.attach(ours.chat.key, picture)
    if pause:
        await ours.type(QUESTION, pause)
    else:
        ours.chat.type(QUESTION)
    return await ours.send(**FIRST)


async def main(options):
    waits, theirs = {pause: [] for pause in PAUSES}, []
    async with session(options.model, context=CONTEXT) as ours:
        projector = ours.chat.model.projector
        assert projector, f"{options.model} has no projector beside it"
        with LlamaServer(
            options.llama_server, options.model, CONTEXT, "--mmproj", projector
        ) as peer:
            await ours.ready()
            for run in range(options.runs):
                for index, pause in enumerate(PAUSES):
                    picture = new_picture(run * len(PAUSES) + index)
                    mine = await ask(ours, picture, pause)
                    waits[pause].append(mine.first_token_s)
                await settle(ours)
                message = with_picture(picture.data, QUESTION)
                other = await asyncio.to_thread(peer.chat, [message], **FIRST)
                assert mine.prompt_tokens == other.prompt_tokens, (mine, other)
                theirs.append(other.first_token_s)
    heading("Work", "Parlour", "llama-server", "Ratio")
    compare("attach a picture, type for 15 s, Send", waits[15], theirs, "s")
    compare("the same, sent after 3 s", waits[3], theirs, "s")
    compare("the same, sent at once", waits[0], theirs, "s")
    row("tokens in the prompt", mine.prompt_tokens, other.prompt_tokens, "")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("llama_server")
    parser.add_argument("model", type=Path, help="a GGUF file with its projector beside it")
    parser.add_argument("--runs", type=int, default=1, help="each reads four pictures")
    asyncio.run(main(parser.parse_args()))
