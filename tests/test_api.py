"""The local API, through the official client."""

import asyncio
import http.client
import json
import os
import select
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import openai
import pytest

from backend.engine.contract import Generate, Token
from backend.engine.sampling import Sampling
from backend.profile import Profile
from backend.workers.priorities import Priority
from tests.support.command_line import PARLOUR, parlour
from tests.support.direct import Direct, chat, prose
from tests.support.sound import save, spoken
from tests.support.waiting import until

FRANCE = [{"role": "user", "content": "What is the capital of France?"}]
PERSON = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "maxLength": 20},
        "age": {"type": "integer", "minimum": 1, "maximum": 99},
    },
    "required": ["name", "age"],
    "additionalProperties": False,
}


@pytest.fixture(scope="module")
def client(tmp_path_factory, pulled, smol, whisper, minilm):
    environment = os.environ | {
        "PARLOUR_HOME": str(tmp_path_factory.mktemp("api")),
        "PARLOUR_API_KEY": "key",
    }
    for name, path in {
        "smol": smol,
        "whisper": whisper,
        "minilm": minilm,
        "gpt2": pulled("openai-community/gpt2"),
    }.items():
        parlour("add", path, "--name", name, env=environment)
    with subprocess.Popen(
        [PARLOUR, "serve", "--port", "0"], env=environment, stderr=subprocess.PIPE, text=True
    ) as server:
        with openai.OpenAI(
            base_url=server.stderr.readline().split()[1], api_key="key", max_retries=0
        ) as client:
            yield client
        server.terminate()
        assert "Traceback" not in server.communicate(timeout=30)[1]


@pytest.fixture
def profile(client, tmp_path, monkeypatch):
    """In place of the usual one, which would take the shared server's workers for leaks."""
    monkeypatch.setenv("PARLOUR_HOME", str(tmp_path))
    return Profile()


def raw(client, body=b"{}", path="/v1/completions", wait=True, **headers):
    connection = http.client.HTTPConnection(urlsplit(str(client.base_url)).netloc)
    connection.request(
        "POST",
        path,
        body,
        {"Authorization": "Bearer key"} | {k.replace("_", "-"): v for k, v in headers.items()},
    )
    if not wait:
        return connection
    response = connection.getresponse()
    assert set(json.load(response)["error"]) == {"message", "type", "param", "code"}
    return response.status


def test_chat_streams_or_not_with_usage_and_logprobs(client):
    options = {"model": "smol", "messages": FRANCE, "temperature": 0, "stop": "."}
    whole = client.chat.completions.create(**options, logprobs=True, top_logprobs=2)
    choice = whole.choices[0]
    assert (choice.message.content, choice.finish_reason) == (
        "The capital of France is Paris",
        "stop",
    )
    first = choice.logprobs.content[0]
    assert (first.token, first.logprob, len(first.top_logprobs)) == (
        "The",
        first.top_logprobs[0].logprob,
        2,
    )
    *chunks, last = client.chat.completions.create(
        **options, stream=True, stream_options={"include_usage": True}
    )
    assert "".join(chunk.choices[0].delta.content for chunk in chunks) == choice.message.content
    assert (last.usage.prompt_tokens, last.usage.completion_tokens) == (37, 7)
    assert last.usage.prompt_tokens_details.cached_tokens == 36


def test_seeds_repeat(client):
    def story(seed):
        extra = {"top_k": 100, "min_p": 0.0, "repeat_penalty": 1.1, "ignore_eos": True}
        done = client.completions.create(
            model="gpt2",
            prompt="Once upon a time",
            seed=seed,
            temperature=1,
            max_tokens=12,
            extra_body=extra,
        )
        assert (done.choices[0].finish_reason, done.usage.completion_tokens) == ("length", 12)
        return done.choices[0].text

    story(0)
    assert story(1) == story(1) != story(2)


def test_gpt2_completes(client):
    done = client.completions.create(
        model="gpt2", prompt="Monday, Tuesday, Wednesday,", temperature=0, max_tokens=1, logprobs=3
    )
    assert done.choices[0].text == " Thursday"
    assert len(done.choices[0].logprobs.top_logprobs[0]) == 3


def test_a_forced_call_and_a_schema_are_obeyed(client):
    asked = {"model": "smol", "messages": [{"role": "user", "content": "Ada is 36."}], "seed": 1}
    tools = [
        {"type": "function", "function": {"name": name, "parameters": PERSON}}
        for name in ("note", "file")
    ]
    choice = client.chat.completions.create(
        **asked, tools=tools, tool_choice={"type": "function", "function": {"name": "file"}}
    ).choices[0]
    (call,) = choice.message.tool_calls
    assert (choice.finish_reason, choice.message.content, call.function.name) == (
        "tool_calls",
        None,
        "file",
    )
    shaped = client.chat.completions.create(
        **asked,
        response_format={"type": "json_schema", "json_schema": {"name": "p", "schema": PERSON}},
    )
    for person in map(json.loads, (call.function.arguments, shaped.choices[0].message.content)):
        assert set(person) == {"name", "age"} and 1 <= person["age"] <= 99
    asked["messages"] += [
        choice.message,
        {"role": "tool", "tool_call_id": call.id, "content": "Filed."},
    ]
    assert (
        client.chat.completions.create(**asked, tools=tools, max_tokens=2).usage.prompt_tokens > 150
    )


def test_embeddings_transcriptions_and_the_list(client, tmp_path):
    assert {model.id for model in client.models.list()} == {
        "smol",
        "whisper",
        "minilm",
        "gpt2",
        "repeater",
    }
    embedded = client.embeddings.create(model="minilm", input=["a cat", "a kitten"])
    assert (len(embedded.data[1].embedding), embedded.usage.prompt_tokens) == (384, 8)
    audio = save(tmp_path / "a.mp3", spoken("The weather is very nice this morning."))
    assert (
        "morning"
        in client.audio.transcriptions.create(model="whisper", file=audio, language="en").text
    )
    assert "-->" in client.audio.transcriptions.create(
        model="repeater", file=audio, response_format="srt"
    )
    assert client.embeddings.create(model="repeater", input="a").data[0].embedding


def test_sixteen_clients_each_get_their_own_answer(client):
    def echo(number):
        return (
            client.completions.create(model="repeater", prompt=prose(300, number)).choices[0].text
        )

    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(echo, range(16))) == [prose(300, number) for number in range(16)]


def test_refusals_have_the_right_shape_and_status(client, smol):
    def body(**fields):
        return json.dumps({"model": "smol", "prompt": "Hi"} | fields)

    assert raw(client, body(), Authorization="Bearer wrong") == 401
    assert raw(client, body(), Host="attacker.example") == 403
    assert raw(client, body(), Origin="https://attacker.example") == 403
    assert raw(client, body(model=str(smol))) == 404
    assert raw(client, path="/v1/images") == 404
    assert raw(client, None, Content_Length="33000000") == 413
    for bad in (
        "{",
        body(n=2),
        body(mirostat=1),
        body(temperature=-1),
        body(model="minilm"),
        body(prompt=prose(60_000), stream=True),
    ):
        assert raw(client, bad) == 400


def test_a_full_queue_refuses_and_leaving_cancels(client):
    endless = json.dumps({"model": "smol", "prompt": "Count", "ignore_eos": True})
    waiting = [raw(client, endless, wait=False) for _ in range(66)]
    (answered,), _, _ = select.select([each.sock for each in waiting], [], [], 60)
    assert answered.recv(12) == b"HTTP/1.1 429"
    for connection in waiting:
        connection.close()
    patient = client.with_options(max_retries=5)
    assert patient.completions.create(model="smol", prompt="Hi", max_tokens=1, timeout=60).choices


async def test_the_switch_in_settings_serves_with_a_generated_key(user):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    await user.services.settings.update(api_port=port, api=True)
    await until(user.services.profile.api_key.exists)
    with openai.OpenAI(
        base_url=f"http://127.0.0.1:{port}/v1",
        api_key=user.services.profile.key_for_api(),
        max_retries=0,
    ) as client:
        assert (await asyncio.to_thread(client.models.retrieve, "repeater")).id == "repeater"
        await user.services.settings.update(api=False)
        await until(
            lambda: all(each.get_coro().__name__ != "serve" for each in asyncio.all_tasks())
        )
        with pytest.raises(openai.APIConnectionError):
            await asyncio.to_thread(client.models.list)


async def test_the_users_reply_goes_first_and_the_guest_goes_on(user, smol):
    await user.use(smol)
    await user.chat.set_up(sampling=Sampling(max_tokens=2))
    request, events = Generate(chat("Count."), Sampling(max_tokens=150, ignore_eos=True)), []
    load = user.services.manager.load_request(user.chat.model)
    guest = asyncio.create_task(
        user.services.hosts["chat"].call(load, request, events.append, Priority.BACKGROUND)
    )
    await until(lambda: len(events) > 3)
    assert (await user.say("Me first")).text and not guest.done()
    assert (await guest).usage.completion_tokens == 150
    assert sum(isinstance(event, Token) and event.id is not None for event in events) == 150


def test_a_paused_request_goes_on_as_its_seed_would_have(random_models):
    model = Direct(random_models["hybrid"])
    sampling = Sampling(seed=5, temperature=0.7, max_tokens=20, ignore_eos=True)
    model.run(Generate(chat("Guest"), sampling))
    whole = tuple(token.id for token in model.tokens)
    model.run(Generate(chat("Guest"), sampling, written=whole[:8]))
    assert tuple(token.id for token in model.tokens) == whole[8:]


def test_a_chat_that_does_not_fit_is_refused_rather_than_trimmed(client):
    messages = [{"role": role, "content": prose(9000)} for role in ("user", "assistant") * 3]
    with pytest.raises(openai.BadRequestError, match="has room for") as refused:
        client.chat.completions.create(model="smol", messages=[*messages, *FRANCE])
    assert refused.value.code == "context_length_exceeded"
