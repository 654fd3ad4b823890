"""LangGraph resumes from its checkpoint, and so in the middle of a run."""

from typing import Annotated

from harness import Case
from langchain_core.messages import AIMessage
from langchain_core.tools import InjectedToolCallId, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

import docket

THREAD = {"configurable": {"thread_id": "1"}}
BALANCE, SMALL, LARGE = ("balance", {}), ("pay", {"amount": 40}), ("pay", {"amount": 500})


class Graphs(Case):
    def setUp(self):
        super().setUp()
        self.wait_for_order(0)
        self.checkpoints = InMemorySaver()

    def start(self, steps, state, handle_tool_errors=False, **options):
        """Run an agent whose model asks for these steps, with a new client, as a new process would."""
        ledger = self.client()

        @tool
        @ledger.tool(risk="read")
        def balance() -> int:
            """Count the payments."""
            return len(self.effects)

        @tool
        @ledger.tool(hide=["call_id"], **options)
        def pay(amount: int, call_id: Annotated[str, InjectedToolCallId]) -> int:
            """Pay."""
            self.effects.append(amount)
            return len(self.effects)

        def model(state):
            done = sum(isinstance(message, AIMessage) for message in state["messages"])
            step = [*steps, []][done]
            calls = [{"name": name, "args": args, "id": f"{done}-{i}"} for i, (name, args) in enumerate(step)]
            return {"messages": [AIMessage("", tool_calls=calls)]}

        graph = StateGraph(MessagesState).add_node(model)
        graph.add_node("tools", ToolNode([balance, pay], handle_tool_errors=handle_tool_errors))
        graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
        with ledger.run(self.id()):
            messages = graph.compile(self.checkpoints).invoke(state, THREAD)["messages"]
        return [message.content for message in messages if message.type == "tool"]

    def resume(self, steps, **options):
        self.assertRaises(docket.AwaitingApproval, self.start, steps, {"messages": []}, **options)
        self.server.rule("approve", self.id())
        return self.start(steps, None, **options)

    def test_without_keys_an_equal_payment_is_refused(self):
        with self.assertRaisesRegex(docket.AmbiguousCall, "key="):
            self.resume([[BALANCE], [SMALL], [LARGE], [SMALL], [BALANCE]])
        self.assertEqual(self.effects, [40, 500])

    def test_with_the_models_call_ids_as_keys_each_payment_is_made_once(self):
        steps = [[BALANCE], [SMALL], [SMALL, LARGE], [SMALL], [BALANCE]]
        results = self.resume(steps, key=lambda amount, call_id: call_id)
        self.assertEqual((results, self.effects), (["0", "1", "2", "3", "4", "4"], [40, 40, 500, 40]))

    def test_a_wait_that_is_wrapped_leaves_the_run_open(self):
        def wrap(error):
            raise ExceptionGroup("the tools failed", [RuntimeError(), error])  # noqa: F821 (it needs Python 3.11)

        with self.assertRaises(Exception) as caught:
            self.start([[LARGE]], {"messages": []}, handle_tool_errors=wrap)
        self.assertIsInstance(docket.unwrap(caught.exception), docket.AwaitingApproval)
        self.server.rule("approve", self.id())
        self.assertEqual(self.start([[LARGE]], None), ["1"])
