"""What becomes of arguments and results."""

import asyncio
import concurrent.futures
import contextlib
import json
import math

from harness import Case

import docket


class Values(Case):
    def replayed(self, result, **options):
        make = self.ledger.tool(name="make", **options)(lambda: result)
        name = f"{self.id()} {options.keys()} {type(result)}"
        with self.ledger.run(name):
            self.assertIs(make(), result)
        with self.ledger.run(name, replay=True):
            return make()

    def test_numbers_that_json_lacks_come_back(self):
        again = self.replayed({"mean": math.nan, "range": (-math.inf, math.inf), "seen": {1}})
        self.assertTrue(math.isnan(again.pop("mean")))
        self.assertEqual(again, {"range": [-math.inf, math.inf], "seen": [1]})

    def test_a_description_does_not_pass_for_a_result(self):
        for result in ([1, range(2)], {(1, 2): 3}):
            self.assertRaisesRegex(docket.DocketError, "decode=", self.replayed, result)
        self.assertEqual(self.replayed([1, range(2)], decode=tuple), (1, "range(0, 2)"))

    def test_text_is_recorded_as_it_reads(self):
        pay = self.pay_with(self.ledger)
        for governed in (True, False):
            with self.ledger.run(governed=governed) as run:
                pay(1, "Zoë 東京 🙂")
            self.assertIn("Zoë 東京 🙂", self.server.events(run.id)[0]["payload"])

    def test_a_misspelt_secret_is_not_recorded(self):
        def send(to, api_key): ...
        def loose(to, api_key=None, **more): ...

        self.assertRaisesRegex(TypeError, "api_key", self.ledger.tool(hide=["apikey"]), send)
        self.assertRaisesRegex(TypeError, "api_key", self.ledger.tool(hide=["apikey"]), loose)
        by_name = self.ledger.tool(hide=["authToken"])(loose)
        all_of_them = self.ledger.tool(name="all", hide=["more", "api_key"])(loose)
        with self.ledger.run() as run:
            self.assertRaisesRegex(TypeError, "auth_token", by_name, "ada", auth_token="s3cret")
            by_name("ada", authToken="s3cret")
            all_of_them("ada", "s3cret", password="s3cret")
        self.assertNotIn("s3cret", json.dumps(self.server.events(run.id)))

    def test_no_key_is_not_a_key(self):
        pay = self.pay_with(self.ledger, key=lambda amount: None)
        with self.ledger.run():
            self.assertRaisesRegex(docket.DocketError, "empty", pay, 1)

    def test_work_that_is_put_off_is_no_result(self):
        def generator():
            yield self.effects.append("late")

        async def async_generator():
            yield self.effects.append("late")

        async def coroutine():
            self.effects.append("late")

        class Query:
            def __iter__(self):
                yield from generator()

        lazy = [generator, async_generator, coroutine, Query, concurrent.futures.Future]
        lazy += [contextlib.contextmanager(generator), lambda: map(print, [1]), lambda: {"rows": [generator()]}]
        for number, make in enumerate(lazy):

            async def later(make):
                return make()

            write = self.ledger.tool(name=f"write{number}", hide=["make"], no_effect=(Exception,))(lambda make: make())
            read = self.ledger.tool(name=f"read{number}", risk="read", hide=["make"])(later)
            with self.subTest(number), self.ledger.run() as run:
                self.assertRaisesRegex(TypeError, "after its result", asyncio.run, read(make))
                self.assertRaisesRegex(docket.InDoubt, "after its result", write, make)
            self.assertEnd(run, "ended")
        self.assertEqual(self.effects, [])

    def test_a_write_that_erred_is_finished(self):
        @self.ledger.tool(key=lambda: 1)
        def wire():
            grant = docket.current_grant()
            report = {"attempt": 1, "outcome": "erred", "payload": "declined"}
            self.server.post(f"/v1/runs/{grant.run}/calls/{grant.call}/result", report)
            raise KeyboardInterrupt

        with self.ledger.run():
            self.assertRaises(KeyboardInterrupt, wire)
            with self.assertRaisesRegex(docket.ToolFailed, "may have had an effect") as caught:
                wire()
        self.assertTrue(caught.exception.erred)
