"""Which calls get a recorded outcome, which are new, and which are refused."""

import asyncio
import contextlib
import random
import threading
from concurrent.futures import ThreadPoolExecutor

from harness import Case

import docket


class Bank(Case):
    """A program is a string of calls: "?" reads the balance, and "A40" pays 40 to A. Over 100 needs an approval."""

    def setUp(self):
        super().setUp()
        self.wait_for_order(0)
        self.name = self.id()
        self.restart()

    def restart(self, **options):
        self.ledger = self.client()

        @self.ledger.tool(risk="read")
        def balance():
            return len(self.effects)

        @self.ledger.tool(**options)
        def pay(to, amount):
            self.effects.append(f"{to}{amount}")
            return len(self.effects)

        self.balance, self.pay = balance, pay

    def play(self, program):
        return [self.balance() if call == "?" else self.pay(call[0], int(call[1:])) for call in program.split()]

    def block(self, program, **options):
        with self.ledger.run(self.name, **options) as self.run_:
            return self.play(program)

    def approved(self, program, **options):
        self.assertRaises(docket.AwaitingApproval, self.block, program, **options)
        self.approve()

    def approve(self):
        self.server.rule("approve", self.name)

    def assertPaid(self, payments):
        self.assertEqual(" ".join(self.effects), payments)

    def assertAmbiguous(self):
        return self.assertRaisesRegex(docket.AmbiguousCall, "key=")


class Blocks(Bank):
    def test_an_ended_run_is_entered_only_for_its_outcomes(self):
        self.block("A40")
        with self.assertRaisesRegex(docket.RunEnded, "replay=True") as caught, self.ledger.run(self.name):
            self.fail("it was entered")
        self.assertEqual(caught.exception.end, "completed")
        self.assertEqual(self.block("A40", replay=True), [1])
        self.assertRaises(docket.RunEnded, self.block, "A40 A40", replay=True)
        self.assertPaid("A40")

    def test_an_ended_observed_run_cannot_be_entered(self):
        self.block("A40", governed=False)
        with self.assertRaises(docket.RunEnded), self.ledger.run(self.name, governed=False):
            self.fail("it was entered")

    def test_a_resume_in_the_middle_gets_no_old_outcome(self):
        self.approved("? A40 B500")
        with self.ledger.run(self.name):
            self.assertEqual(self.play("B500"), [2])
            with self.assertAmbiguous():
                self.play("A40")
            self.assertEqual(self.play("? C1"), [2, 3])
        self.assertPaid("A40 B500 C1")

    def test_keys_need_no_order(self):
        keys = iter("12231")
        self.restart(key=lambda to, amount: next(keys))
        self.approved("? A40 B500")
        self.assertEqual(self.block("B500 A40 ? A40"), [2, 3, 3, 1])

    def test_a_refusal_leaves_the_run_to_be_repeated_from_its_top(self):
        self.approved("? A40 B500")
        with self.assertAmbiguous():
            self.block("A40 B500")
        self.assertEqual(self.block("? A40 B500 A40 ?"), [0, 1, 2, 3, 3])

    def test_a_new_call_before_the_top_is_no_repeat_of_the_record(self):
        self.approved("A40 B500")
        with self.assertAmbiguous():
            self.block("C1 A40")

    def test_a_block_that_stops_short_of_the_record_does_not_pass_for_a_repeat(self):
        self.approved("B500 B500")
        self.approved("B500 B500")
        with self.assertAmbiguous():
            self.block("B500")
        self.assertEqual(self.block("B500 B500"), [1, 2])

    def test_a_resume_in_the_middle_does_not_pass_for_the_top_of_a_finished_record(self):
        with self.assertRaises(KeyboardInterrupt), self.ledger.run(self.name):
            self.play("A40 C1 ?")
            raise KeyboardInterrupt
        with self.assertAmbiguous():
            self.block("A40")
        self.assertEqual(self.block("A40 C1"), [1, 2])

    def test_a_resume_behind_a_reconciled_call_does_not_pass_for_the_top(self):
        @self.ledger.tool()
        def wire():
            raise TimeoutError

        with self.assertRaises(docket.InDoubt), self.ledger.run(self.name):
            self.play("A40")
            wire()
        self.server.rule("reconcile", self.name, "--happened", "--reason", "seen")
        with self.assertAmbiguous():
            self.block("A40 D5")
        self.assertPaid("A40 D5")

    def test_a_program_may_do_less_once_a_person_has_ruled(self):
        def agent():
            with self.ledger.run(self.name, outlives_rejection=True):
                try:
                    self.play("A40 B500")
                except docket.AwaitingApproval:
                    self.play("C1")
                    raise
                except docket.Rejected:
                    pass

        self.assertRaises(docket.AwaitingApproval, agent)
        self.server.rule("reject", self.name, "--reason", "no")
        agent()
        self.assertPaid("A40 C1")

    def test_one_run_object_begins_at_the_top_each_time(self):
        run = self.ledger.run(self.name)
        with self.assertRaises(docket.AwaitingApproval), run:
            self.assertRaisesRegex(docket.DocketError, "entered already", run.__enter__)
            self.play("A40 B500")
        self.approve()
        with run:
            self.play("A40 B500")
        self.assertPaid("A40 B500")

    def test_two_blocks_at_once_do_not_share_a_payment(self):
        with self.ledger.run(self.name) as first, self.ledger.run(self.name):
            first.bind(self.play)("A40")
            for _ in range(2):
                with self.assertAmbiguous():
                    self.play("A40")
        self.assertPaid("A40")

    def test_a_program_may_do_more_once_a_call_is_approved(self):
        for start in range(3):
            with self.ledger.run(self.name):
                for step in ("A500 A1", "B2", "C600 C3"):
                    with contextlib.suppress(docket.AwaitingApproval):
                        self.play(step)
            if start < 2:
                call = min(row["call"] for row in self.server.rows("pending") if row["name"] == self.name)
                self.server.rule("approve", self.name, "--call", str(call))
        self.assertPaid("B2 A500 A1 C600 C3")

    def test_a_key_that_is_added_later_repeats_no_payment(self):
        self.approved("? A40 B500")
        self.restart(key=lambda to, amount: to)
        with self.assertAmbiguous():
            self.block("A40")
        self.assertEqual(self.block("? A40 B500 A40"), [0, 1, 2, 1])

    def test_the_keys_of_version_1_are_recognised(self):
        with self.assertRaises(KeyboardInterrupt), self.ledger.run(self.name) as run:
            raise KeyboardInterrupt
        # Version 1 sent this key, and escaped the text.
        body = {"key": "45682bb6fc983e9d5ea856f114e36733#1", "tool": "pay", "claim": "c"}
        call = self.server.post(f"/v1/runs/{run.id}/calls", body | {"arguments": {"to": "é", "amount": 1.0}})["call"]
        result = {"attempt": 1, "outcome": "succeeded", "payload": "7"}
        self.server.post(f"/v1/runs/{run.id}/calls/{call}/result", result)
        with self.ledger.run(self.name):
            self.assertEqual([self.pay("é", 1.0), self.pay("é", 1.0)], [7, 1])

    def test_a_call_that_ran_without_the_ledger_is_not_made_again(self):
        self.ledger = self.client(patience=0, fail_open=True)
        pay = self.pay_with(self.ledger)
        self.proxy.fault = lambda path: "lose_request"
        with self.assertRaises(docket.AwaitingApproval), self.ledger.run(self.name):
            pay(1)
            self.proxy.fault = lambda path: None
            pay(500)
        with self.assertAmbiguous(), self.ledger.run(self.name):
            pay(1)
        self.assertEqual(self.effects, [1])

    def test_random_programs_that_start_again_make_each_payment_once(self):
        draw = random.Random(1)
        for number in range(12):
            self.name, self.effects = f"random-{number}", []
            calls = draw.choices(["?", "A1", "A1", "B2"], k=6)
            for stop in sorted(draw.sample(range(6), 2)):
                with self.assertRaises(KeyboardInterrupt), self.ledger.run(self.name):
                    self.play(" ".join(calls[:stop]))
                    raise KeyboardInterrupt
            results = self.block(" ".join(calls))
            self.assertEqual(self.effects, [call for call in calls if call != "?"])
            self.assertEqual(results, [sum(call != "?" for call in calls[: i + 1]) for i in range(6)])


class Turns(Bank):
    def test_a_turn_reads_anew_and_takes_no_outcome_of_an_earlier_one(self):
        self.assertEqual(self.block("? A40", keep_open=True), [0, 1])
        self.assertEqual(self.block("? B1", keep_open=True), [1, 2])
        for program in ("A40", "? B1"):
            with self.assertAmbiguous():
                self.block(program, keep_open=True)
        self.block("")
        self.assertEnd(self.run_, "completed")
        self.assertEqual(self.server.verdict(str(self.run_.id))["conduct"], "lawful-as-declared")

    def test_a_turn_that_waits_is_repeated_from_its_own_top(self):
        self.block("? A40", keep_open=True)
        self.approved("? C1 B500", keep_open=True)
        self.assertEqual(self.block("? C1 B500", keep_open=True), [1, 2, 3])
        self.assertEqual(self.block("? A40 ? C1 B500 A40", replay=True), [0, 1, 1, 2, 3, 4])

    def test_a_later_turn_goes_on_with_a_call_that_waits(self):
        with self.ledger.run(self.name) as run:
            self.assertRaises(docket.AwaitingApproval, self.play, "A40 B500")
            run.keep_open = True
        self.approve()
        self.approved("B500 C600", keep_open=True)
        self.assertEqual(self.block("B500 C600"), [2, 3])

    def test_a_write_without_effect_can_be_tried_in_a_later_turn(self):
        @self.ledger.tool(no_effect=(KeyError,))
        def send():
            return self.effects.pop() if self.effects else {}["nothing"]

        with self.assertRaises(KeyError), self.ledger.run(self.name, keep_open=True):
            send()
        self.effects.append("sent")
        with self.ledger.run(self.name):
            self.assertEqual(send(), "sent")

    def test_a_conversation_is_recorded_once(self):
        messages = []
        for text in ("one", "two"):
            messages.append({"role": "user", "content": text})
            with self.ledger.run(self.name, keep_open=True) as run:
                run.model_call({}, messages=messages, input_tokens=1)
        self.assertLog(run, "message model_call run_resumed message model_call")


class Steps(Bank):
    def test_a_step_that_is_run_again_pays_nothing_twice(self):
        with self.ledger.run(self.name):
            self.assertRaises(docket.AwaitingApproval, self.play, "? A40 B500")
            self.approve()
            with self.assertAmbiguous():
                self.play("? A40 B500")
            self.play("B500")
            with self.assertAmbiguous():
                self.play("A40")
        self.assertPaid("A40 B500")

    def test_a_call_that_went_on_beside_the_waiting_one_is_not_made_again(self):
        with self.ledger.run(self.name):
            self.assertRaises(docket.AwaitingApproval, self.play, "B500")
            self.play("A40")
            self.approve()
            with self.assertAmbiguous():
                self.play("B500 A40")
        self.assertPaid("A40 B500")

    def test_a_call_that_is_repeated_alone_leaves_the_others_free(self):
        with self.ledger.run(self.name):
            self.assertRaises(docket.AwaitingApproval, self.play, "A40 B500")
            self.approve()
            self.play("B500 A40 A40")
        self.assertPaid("A40 B500 A40 A40")

    def test_a_step_that_is_run_again_after_a_refusal_pays_nothing_twice(self):
        self.block("A40", keep_open=True)
        with self.ledger.run(self.name):
            for _ in range(2):
                with self.assertAmbiguous():
                    self.play("C1 A40")
        self.assertPaid("A40 C1")

    def test_a_payment_whose_caller_was_cancelled_is_not_made_again(self):
        @self.ledger.tool()
        async def wire():
            self.effects.append("wire")
            asyncio.current_task().cancel()

        async def agent():
            async with self.ledger.run(self.name):
                with self.assertRaises(asyncio.CancelledError):
                    await asyncio.ensure_future(wire())
                with self.assertAmbiguous():
                    await wire()

        asyncio.run(agent())
        self.assertPaid("wire")

    def test_a_parallel_step_may_come_again_in_any_order(self):
        def in_a_thread(call):
            with ThreadPoolExecutor(1) as pool:
                return pool.submit(run.bind(self.play), call).result()

        with self.ledger.run(self.name) as run:
            in_a_thread("A40")
            self.assertRaises(docket.AwaitingApproval, in_a_thread, "B500")
            self.approve()
            in_a_thread("B500")
            with self.assertAmbiguous():
                in_a_thread("A40")


class Parallel(Bank):
    def test_threads_repeat_the_record_in_another_order(self):
        self.approved("A1 A1 ? C3 B500")
        self.wait_for_order(120)
        with self.ledger.run(self.name) as run, ThreadPoolExecutor(5) as pool:
            results = list(pool.map(run.bind(self.play), ["B500", "C3", "?", "A1", "A1"]))
        self.assertEqual((results[:3], sorted(results[3:])), ([[4], [3], [2]], [[1], [2]]))

    def test_tasks_repeat_the_record_in_another_order(self):
        @self.ledger.tool()
        async def wire(amount):
            self.effects.append(amount)
            return amount

        async def agent(amounts):
            async with self.ledger.run(self.name):
                return await asyncio.gather(*map(wire, amounts), return_exceptions=True)

        self.wait_for_order(120)
        asyncio.run(agent([1, 1, 2, 3, 500]))
        self.approve()
        self.assertEqual(asyncio.run(agent([4, 500, 3, 2, 1, 1])), [4, 500, 3, 2, 1, 1])
        self.assertCountEqual(self.effects, [1, 1, 2, 3, 4, 500])


class Nested(Bank):
    def test_the_calls_of_a_recorded_tool_are_not_expected_again(self):
        keyed = self.pay_with(self.ledger, name="keyed", key=lambda amount: amount)

        @self.ledger.tool()
        def outer():
            thread = threading.Thread(target=self.ledger.current_run().bind(self.play), args=["A40"])
            thread.start()
            thread.join()
            keyed(7)

        def agent():
            with self.ledger.run(self.name):
                outer()
                return self.play("A40 B500")

        self.assertRaises(docket.AwaitingApproval, agent)
        self.approve()
        self.assertEqual((agent(), self.effects), ([3, 4], ["A40", 7, "A40", "B500"]))

    def test_a_tool_that_is_tried_again_repeats_its_own_calls(self):
        @self.ledger.tool(idempotent=True)
        def outer():
            self.play("A40")
            if docket.current_grant().attempt == 1:
                raise TimeoutError
            self.play("A40")

        with self.ledger.run(self.name):
            outer()
        self.assertPaid("A40 A40")


class Group(Exception):
    """Has the form of an ExceptionGroup, which Python 3.10 lacks."""

    def __init__(self, *exceptions):
        self.exceptions = exceptions


class Wrapped(Bank):
    def wrap(self, how, call):
        try:
            call()
        except docket.DocketError as error:
            if how == "cause":
                raise RuntimeError from error
            if how == "context":
                raise RuntimeError from None
            caught = error
        raise Group(KeyError(), Group(caught)) if how == "group" else RuntimeError(str(caught))

    def test_a_wrapped_wait_leaves_the_run_open(self):
        for how in ("cause", "context", "group", "text"):
            self.name = how
            with self.assertRaises((RuntimeError, Group)) as caught, self.ledger.run(how):
                self.wrap(how, lambda: self.play("B500"))
            self.assertIsInstance(
                docket.unwrap(caught.exception), type(None) if how == "text" else docket.AwaitingApproval
            )
            self.approve()
            self.block("B500")
        self.assertPaid("B500 B500 B500 B500")

    def test_a_halt_is_no_failure_of_the_run(self):
        drop = self.pay_with(self.ledger, name="drop")
        for how in ("cause", "context", "group", None):
            with self.assertRaises((RuntimeError, Group, docket.Halted)), self.ledger.run() as run:
                self.wrap(how, lambda: drop(1)) if how else drop(1)
            self.assertEnd(run, "ended")
            self.assertIn("nothing is dropped", self.server.events(run.id)[-1]["payload"])

    def test_an_error_from_before_the_block_does_not_keep_it_open(self):
        try:
            self.block("B500")
        except docket.AwaitingApproval:
            with self.assertRaises(KeyError), self.ledger.run("handler") as run:
                raise KeyError from None
        self.assertEnd(run, "failed")
