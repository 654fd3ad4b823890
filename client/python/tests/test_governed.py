import dataclasses
import decimal
import json
import threading
from concurrent.futures import ThreadPoolExecutor

from harness import Case, eventually

import docket

CALL = "tool_call decision dispatch tool_result"


@dataclasses.dataclass
class Receipt:
    number: int


class Governed(Case):
    def test_a_call_is_decided_before_it_runs_and_the_run_is_lawful(self):
        @self.ledger.tool()
        def pay(amount, to="ada", **extra):
            self.assertLog(run, "tool_call decision dispatch")
            return docket.current_grant().idempotency_key

        with self.ledger.run() as run:
            self.assertEqual(len(pay(5, fee=decimal.Decimal("0.10"))), 64)
        self.assertIsNone(docket.current_grant())
        proposed = json.loads(self.server.events(run.id)[0]["payload"])
        self.assertEqual(proposed["arguments"], {"amount": 5, "to": "ada", "fee": "0.10"})
        self.assertEnd(run, "completed")
        self.assertEqual(self.server.verdict(str(run.id))["conduct"], "lawful-as-declared")

    def test_a_halt_names_its_rule_and_the_run_goes_on(self):
        pay = self.pay_with(self.ledger)
        with self.ledger.run() as run:
            with self.assertRaisesRegex(docket.Halted, "nothing is dropped") as caught:
                self.pay_with(self.ledger, name="drop")(1)
            with self.assertRaisesRegex(docket.Halted, "voters"):
                self.pay_with(self.ledger, name="publish")(2)
            pay(3)
        self.assertEqual((caught.exception.rule, caught.exception.run, self.effects), ("no-drops", run.id, [3]))

    def test_tools_and_scope_narrow_a_run(self):
        pay, other = self.pay_with(self.ledger), self.pay_with(self.ledger, name="other")
        with self.ledger.run(tools=["pay"], scope={"to": "ada"}) as run:
            for call, cause in ((lambda: other(1), "not_allowed"), (lambda: pay(1, "bo"), "out_of_scope")):
                with self.assertRaises(docket.Halted) as caught:
                    call()
                self.assertEqual(caught.exception.cause, cause)
        self.assertEnd(run, "ended")

    def test_a_run_that_awaits_approval_is_taken_up_again_from_its_top(self):
        def agent(replay=False):
            pay = self.pay_with(ledger := self.client())
            with ledger.run("approval", replay=replay) as run:
                return run, [pay(1), pay(1), pay(500)]

        with self.assertRaises(docket.AwaitingApproval) as caught:
            agent()
        self.server.rule("approve", caught.exception.run)
        for replay in (False, True):
            with self.assertLogs("docket") as logged:
                run, results = agent(replay)
            self.assertEqual(len(logged.output), 2 + replay)
            self.assertEqual((results, self.effects), ([{"paid": 1}, {"paid": 1}, {"paid": 500}], [1, 1, 500]))
        self.assertLog(run, f"{CALL} {CALL} tool_call decision ruling run_resumed dispatch tool_result run_sealed")

    def test_a_call_can_wait_for_its_approval_or_rejection(self):
        pay = self.pay_with(self.ledger)
        with ThreadPoolExecutor() as pool, self.ledger.run(wait=120) as run:
            for act, amount in (("approve", 500), ("reject", 600)):
                waiting = pool.submit(run.bind(pay), amount)
                eventually(lambda: any(row["run"] == run.id for row in self.server.rows("pending")))
                self.server.rule(act, run.id)
                waiting.exception()
            self.assertIsInstance(waiting.exception(), docket.Rejected)
            with self.assertRaises(docket.RunEnded) as caught:
                pay(1)
        self.assertEqual((self.effects, caught.exception.end), ([500], "rejected"))

    def test_arguments_that_change_after_the_decision_do_not_run(self):
        pay, payees = self.pay_with(self.ledger), ["ada"]
        with self.ledger.run():
            self.proxy.fault = lambda path: payees.append("mallory")
            with self.assertRaisesRegex(docket.ToolFailed, "changed"):
                pay(1, payees)
        self.assertEqual(self.effects, [])

    def test_a_write_that_raises_is_in_doubt_until_a_person_settles_it(self):
        pay = self.pay_with(self.ledger)

        @self.ledger.tool()
        def wire():
            self.effects.append("wire")
            raise TimeoutError("no answer")

        with self.ledger.run() as run:
            with self.assertRaises(docket.InDoubt) as caught:
                wire()
            self.assertIsInstance(caught.exception.__cause__, TimeoutError)
            self.assertIsNone(caught.exception.blocked_by)
            self.assertRaises(docket.InDoubt, wire)
            with self.assertRaisesRegex(docket.InDoubt, "was not made") as blocked:
                pay(1)
            self.assertEqual(blocked.exception.blocked_by, caught.exception.call)
            self.server.rule("reconcile", run.id, "--happened", "--reason", "seen at the bank")
            self.assertEqual(wire(), "seen at the bank")
            pay(1)
        self.assertEqual(self.effects, ["wire", 1])

    def test_what_an_exception_means_is_declared(self):
        for options, raised, tries in (
            ({"risk": "read"}, KeyError, 1),
            ({"no_effect": (KeyError,)}, KeyError, 1),
            ({"transient": (KeyError,), "attempts": 2}, KeyError, 2),
            ({"idempotent": True, "attempts": 2}, docket.InDoubt, 2),
            ({"lookup": lambda key: None}, docket.InDoubt, 1),
        ):
            ledger = self.client()

            @ledger.tool(**options)
            def flaky():
                self.effects.append(docket.current_grant().idempotency_key)
                raise KeyError("x")

            with self.subTest(options), self.assertRaises(raised), ledger.run():
                flaky()
            self.assertEqual((len(self.effects), len(set(self.effects))), (tries, 1))
            self.effects.clear()

    def test_a_lookup_settles_a_doubt(self):
        receipts = {}

        @self.ledger.tool(lookup=receipts.get, key=lambda order, note: order, decode=lambda r: Receipt(**r))
        def refund(order, note):
            receipts[docket.current_grant().idempotency_key] = Receipt(len(receipts))
            raise ConnectionError

        with self.ledger.run() as run:
            self.assertEqual([refund(7, "a"), refund(7, "a")], [Receipt(0), Receipt(0)])
            with self.assertRaises(docket.Refused) as caught:
                refund(7, "b")
        self.assertEqual(caught.exception.code, "key_conflict")
        self.assertLog(run, "tool_call decision dispatch doubt tool_result run_sealed")

    def test_equal_calls_in_threads_are_each_made_once(self):
        together = threading.Barrier(4)

        @self.ledger.tool()
        def ping():
            together.wait(120)
            return docket.current_grant().call

        with ThreadPoolExecutor(4) as pool, self.ledger.run() as run:
            self.assertRaisesRegex(docket.DocketError, "outside any run", pool.submit(ping).result)
            calls = [pool.submit(run.bind(ping)) for _ in range(4)]
            self.assertEqual(len({call.result() for call in calls}), 4)

    def test_what_the_gate_cannot_see_does_not_run(self):
        class Bank:
            @self.ledger.tool(hide=["connection"])
            def wire(_self, connection): ...

            @self.ledger.tool(hide=["connection"])
            def send(self, connection, amount):
                return "\ud800", object, float("nan")

        pay = self.pay_with(self.ledger)
        with self.ledger.run() as run:
            for amount in (object(), float("nan"), {1: 1, "1": 2}):
                self.assertRaisesRegex(TypeError, "cannot be shown amount", pay, amount)
            self.assertRaises(TypeError, Bank().wire, None)
            Bank().send(object(), 1)
        self.assertEqual(json.loads(self.server.events(run.id)[0]["payload"])["arguments"], {"amount": 1})
        self.assertLog(run, f"{CALL} run_sealed")
        self.assertRaisesRegex(TypeError, "generator", self.ledger.tool(), lambda: (yield))

    def test_an_exception_fails_the_run(self):
        with self.assertRaises(ZeroDivisionError), self.ledger.run("broken") as run:
            raise ZeroDivisionError
        self.assertEnd(run, "failed")
