from harness import Case, eventually

import docket


class Response:
    def __init__(self, **fields):
        self.fields = fields

    def model_dump(self, mode):
        return self.fields


class Recording(Case):
    def test_each_message_is_recorded_once_and_tokens_count(self):
        usages = iter(
            [
                {"prompt_tokens": 10, "completion_tokens": 2},
                {"input_tokens": 1, "cache_read_input_tokens": 20, "output_tokens": 3},
                {"input_tokens": 5000},
            ]
        )
        create = self.ledger.model(lambda **request: Response(usage=next(usages)))
        messages = [{"role": "user", "content": "hello"}]
        with self.ledger.run(models=["small"]) as run:
            create(model="small", system="be brief", messages=messages)
            messages.append({"role": "assistant", "content": "hi"})
            create(model="small", system="be brief", messages=iter(messages))
            with self.assertRaises(docket.RunEnded) as caught:
                create(model="undeclared")
        self.assertEqual(caught.exception.end, "budget_exhausted")
        self.assertEqual(
            [event["attributes"] for event in self.server.events(run.id)[:-1]],
            [
                {"role": "system"},
                {"role": "user"},
                {"model": "small", "input_tokens": 10, "output_tokens": 2},
                {"role": "assistant"},
                {"model": "small", "input_tokens": 21, "output_tokens": 3},
                {"input_tokens": 5000, "output_tokens": 0},
            ],
        )

    def test_an_observed_run_records_and_refuses_nothing(self):
        drop = self.pay_with(self.ledger, name="drop")

        @self.ledger.tool()
        def broken():
            raise ValueError("no")

        with self.ledger.run("watched", governed=False) as run:
            run.message("user", "grüße \ud800")
            run.record("acme.note", {"n": 1})
            drop(500)
            self.assertRaises(ValueError, broken)
        self.assertLog(run, "message acme.note tool_call tool_result tool_call tool_result run_sealed")
        state = self.server.rows("replay", str(run.id))[0]
        self.assertEqual((state["failed_results"], state["unmatched_results"], self.effects), (1, 0, [500]))
        self.assertRaises(ValueError, self.ledger.run, governed=False, scope={"to": "ada"})

    def test_what_cannot_be_counted_is_refused(self):
        cut_short = [{"type": "message_start", "message": {"usage": {"input_tokens": 9, "output_tokens": 1}}}]
        with self.ledger.run() as run:
            for response in ("text", {"usage": None}, {"usage": {"total": 5}}):
                self.assertRaisesRegex(docket.DocketError, "counted", self.ledger.model(lambda r: r), response)
                self.assertRaisesRegex(docket.DocketError, "counted", run.model_call, response)
            for chunks in (["a", "b"], cut_short):
                self.assertRaisesRegex(docket.DocketError, "counted", list, self.ledger.model(iter)(chunks))
        self.assertEqual(self.server.rows("replay", str(run.id))[0]["tokens"], 10)
        with self.assertLogs("docket"), self.ledger.run(governed=False):
            self.assertEqual(self.ledger.model(str)("text"), "text")

    def test_a_stream_that_is_left_is_counted_and_a_spent_budget_stops_the_next_call(self):
        def stream():
            self.effects.append("asked")
            yield {"choices": [{"index": 0, "delta": {"content": "a"}}]}
            yield {"usage": {"prompt_tokens": 600, "completion_tokens": 1}}

        create = self.ledger.model(stream)
        with self.ledger.run(self.id(), keep_open=True):
            next(create())
        with self.ledger.run(self.id()) as run:
            self.assertRaises(docket.RunEnded, list, create())
            self.assertRaises(docket.RunEnded, create)
        self.assertEqual((self.server.rows("replay", str(run.id))[0]["tokens"], len(self.effects)), (1202, 2))

    def test_a_stream_that_is_left_without_usage_stops_the_next_call(self):
        create = self.ledger.model(iter)
        with self.ledger.run() as run:
            next(create(["a", "b"]))
            eventually(lambda: run._block.streams._relays[0]._unreported)
            self.assertRaisesRegex(docket.DocketError, "counted", create, ["c"])
        self.assertLog(run, "model_call run_sealed")

    def test_tokens_that_only_the_total_shows_are_counted(self):
        with self.ledger.run() as run:
            run.model_call({"usage": {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 500}})
        self.assertEqual(self.server.rows("replay", str(run.id))[0]["tokens"], 500)

    def test_messages_that_are_given_by_position_are_recorded(self):
        invoke = self.ledger.model(lambda input, config=None: {"usage_metadata": {"input_tokens": 1}})
        with self.ledger.run() as run:
            invoke("hello")
            invoke([{"role": "user", "content": "hello"}, {"role": "user", "content": "again"}])
        self.assertLog(run, "message model_call message model_call run_sealed")
