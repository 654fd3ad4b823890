needs python3
@run docket serve
@save lines.py
@save keyed.py
@save turns.py

# What the reader's agent has already.
cat >loop.py <<'END'
from types import SimpleNamespace


def answer(model: str, messages: list[dict[str, str]]) -> dict[str, object]:
    return {"model": model, "usage": {"prompt_tokens": 7, "completion_tokens": 2}}


openai = SimpleNamespace(chat=SimpleNamespace(completions=SimpleNamespace(create=answer)))


def agent_loop() -> None:
    create(model="scripted", messages=[{"role": "user", "content": "Refund order 4711."}])
    refund(4711, 40)
END
cat >twice.py <<'END'
with ledger.run("twice"):
    refund(4712, 40)
    refund(4712, 40)
END
cat loop.py lines.py keyed.py twice.py turns.py | python3 -
prints 'docket show refund-4711' '...completed...Refund order 4711...dispatch...'
prints 'docket show twice | grep -c dispatch' 1
prints 'docket show thread-1' '...completed...docket.turn_ended...docket.turn_ended...'
