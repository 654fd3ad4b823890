"""The providers' own SDKs and LangChain, against a scripted model."""

import asyncio
import contextlib
import functools
import inspect
import json

import anthropic
import openai
import pydantic
import scripted
from harness import Case
from langchain_openai import ChatOpenAI

import docket

HELLO = [{"role": "user", "content": "hello"}]
APIS = {
    "chat.completions": {"model": "m", "messages": HELLO},
    "responses": {"model": "m", "input": "hello"},
    "messages": {"model": "m", "messages": HELLO, "max_tokens": 9},
}
WAYS = [("parse", {}), ("stream", {})] + [
    (method, options)
    for method in ("create", "with_raw_response.create", "with_streaming_response.create")
    for options in ({}, {"stream": True})
]


class Answer(pydantic.BaseModel):
    say: str


async def read(value):
    """Return all that a caller can get from an SDK's answer, in whichever way it comes."""
    async with contextlib.AsyncExitStack() as stack:
        value = await value if inspect.isawaitable(value) else value
        if isinstance(value, pydantic.BaseModel):
            return type(value), value.model_dump(warnings=False)
        if hasattr(value, "__enter__"):
            value = stack.enter_context(value)
        elif hasattr(value, "__aenter__"):
            value = await stack.enter_async_context(value)
        kind = type(value)
        if hasattr(value, "http_response"):
            value = value.parse()
            value = await value if inspect.isawaitable(value) else value
        if isinstance(value, pydantic.BaseModel):
            return kind, [value.model_dump(warnings=False)]
        chunks = [chunk async for chunk in value] if hasattr(value, "__aiter__") else list(value)
        return kind, [chunk.type if hasattr(chunk, "type") else chunk.model_dump() for chunk in chunks]


class Models(Case):
    def setUp(self):
        super().setUp()
        self.model = scripted.Model()
        self.addCleanup(self.model.close)
        self.options = {"base_url": self.model.url, "api_key": "dummy", "max_retries": 0}

    def calls(self, run):
        return [event for event in self.server.events(run.id) if event["type"] == "model_call"]

    def assertCounted(self, run, times):
        counts = [event["attributes"] for event in self.calls(run)]
        self.assertEqual(counts, [{"input_tokens": 30, "output_tokens": 7}] * times)

    def test_every_way_to_ask_is_counted_and_answers_as_it_does_unwrapped(self):
        async def ask(client, api):
            async with self.ledger.run() as run:
                for method, options in WAYS:
                    function = functools.reduce(getattr, f"{api}.{method}".split("."), client)
                    plain = await read(function(**APIS[api], **options))
                    wrapped = await read(self.ledger.model(function)(**APIS[api], **options))
                    self.assertEqual(wrapped, plain, (method, options))
            if inspect.isawaitable(closing := client.close()):
                await closing
            return run

        for api in APIS:
            sdk = (
                (anthropic.Anthropic, anthropic.AsyncAnthropic)
                if api == "messages"
                else (openai.OpenAI, openai.AsyncOpenAI)
            )
            for client in sdk:
                with self.subTest(api=api, client=client):
                    self.model.compress = not self.model.compress
                    run = asyncio.run(ask(client(**self.options), api))
                    self.assertCounted(run, len(WAYS))
                    for event in self.calls(run):
                        self.assertIn(json.dumps(scripted.TEXT, ensure_ascii=False), event["payload"])

    def test_a_stream_comes_as_it_is_made_and_is_counted_if_it_is_left(self):
        async def leave():
            async with openai.AsyncOpenAI(**self.options) as client, self.ledger.run() as run:
                self.model.flowing.clear()
                create = self.ledger.model(client.chat.completions.create)
                async with await create(model="m", messages=HELLO, stream=True) as stream:
                    await anext(stream)
                self.model.flowing.set()
            return run

        with anthropic.Anthropic(**self.options) as client, self.ledger.run() as run:
            self.model.flowing.clear()
            with self.ledger.model(client.messages.stream)(**APIS["messages"]) as stream:
                self.assertEqual(next(stream).type, "message_start")
            self.model.flowing.set()
        self.assertCounted(run, 1)
        self.assertCounted(asyncio.run(leave()), 1)

    def test_a_stream_that_is_cut_off_is_refused(self):
        self.model.cut = True
        with openai.OpenAI(**self.options) as client, self.ledger.run():
            stream = self.ledger.model(client.chat.completions.create)(model="m", messages=HELLO, stream=True)
            self.assertRaisesRegex(docket.DocketError, "counted", list, stream)

    def test_the_budget_ends_a_loop_of_streams(self):
        with openai.OpenAI(**self.options) as client, self.assertRaises(docket.RunEnded), self.ledger.run() as run:
            for _ in range(40):
                with self.ledger.model(client.responses.stream)(model="m", input="hello") as stream:
                    self.effects.append(stream.get_final_response())
        self.assertEqual(len(self.effects), 1000 // 37)
        self.assertEnd(run, "budget_exhausted")

    def test_an_answer_that_is_cut_short_is_counted(self):
        with openai.OpenAI(**self.options) as client, self.ledger.run() as run:
            parse = self.ledger.model(client.chat.completions.parse)
            with self.assertRaises(openai.LengthFinishReasonError):
                parse(model="m", messages=HELLO, response_format=Answer, max_tokens=1)
        self.assertCounted(run, 1)

    def test_langchain(self):
        async def ask(llm):
            async with self.ledger.run() as run:
                texts = [llm.invoke("hello").text, (await llm.ainvoke("hello")).text]
                texts.append("".join(chunk.text for chunk in llm.stream("hello")))
                texts.append("".join([chunk.text async for chunk in llm.astream("hello")]))
                self.assertEqual(texts, [scripted.TEXT] * 4)
                self.assertEqual(llm.with_structured_output(Answer).invoke("hello"), Answer(say="héllo"))
            return run

        async def both():
            for responses in (False, True):
                llm = ChatOpenAI(model="m", use_responses_api=responses, **self.options)
                for client in (llm.root_client, llm.root_async_client):
                    for api in (client.chat.completions, client.responses):
                        api.create, api.parse = self.ledger.model(api.create), self.ledger.model(api.parse)
                self.assertCounted(await ask(llm), 5)

        asyncio.run(both())

    def test_langchains_own_methods_can_be_wrapped(self):
        llm = ChatOpenAI(model="m", stream_usage=True, **self.options)
        with self.ledger.run() as run:
            self.ledger.model(llm.invoke)("hello")
            list(self.ledger.model(llm.stream)("hello"))
        self.assertCounted(run, 2)
