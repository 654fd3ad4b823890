package cases

import (
	"bytes"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/testvectors/internal/forge"
)

const origin = "ledger.example/vectors"

var (
	logKey      = forge.Ed25519Key(origin, "log")
	ecdsaKey    = forge.ECDSAKey(origin, "log on a chip")
	strangerKey = forge.Ed25519Key(origin, "stranger")
	logLine     = "log " + logKey.Verifier + "\n"

	message = event.Message{Role: event.RoleUser}
	seal    = event.RunSealed{End: event.Ended}
)

// The runs of busy.
const alpha, beta, gamma = 1, 3, 10

func newLog() *forge.Log { return forge.NewLog(logKey, "salts") }

// logOf returns a new log under a version of the rules.
func logOf(version uint64) *forge.Log {
	if version == 1 {
		return newLog()
	}
	return forge.Create(logKey, "salts", event.LedgerCreated{Rules: version})
}

// inBothVersions adds a family of vectors for each version of the rules. v ends their names.
func inBothVersions(add func(version uint64, v string)) {
	add(1, "-v1")
	add(2, "-v2")
}

func last(l *forge.Log) event.Event { return l.Events[l.Size()-1] }

func busy() *forge.Log { return fill(newLog()) }

// fill makes a log of 12 leaves. Alpha is at 1, 2, 4, 6 and 7; beta at 3, 5 and 9; gamma, still open, at 10 and 11.
func fill(l *forge.Log) *forge.Log {
	a := l.Open("alpha")
	a.Say(message, "Refund order 7.")
	b := l.Open("beta")
	call := a.Say(event.ToolCall{Tool: "refund", Message: 1}, `{"tool":"refund","arguments":{"order":7}}`)
	b.Say(message, "\x00\xff")
	a.Say(event.ToolResult{Call: call.Seq, Status: event.StatusOK}, "")
	a.Add(seal)
	l.Ledger.Add(event.LedgerRestarted{})
	b.Add(seal)
	l.Open("gamma").Say(message, "Hello.")
	return l
}

// oneRun returns a log whose run 1 has its opening and then what write adds.
func oneRun(write func(*forge.Run)) *forge.Log {
	l := newLog()
	write(l.Open("alpha"))
	return l
}

func replace(file []byte, old, text string) []byte {
	if !bytes.Contains(file, []byte(old)) {
		panic("nothing to replace: " + old)
	}
	return bytes.Replace(file, []byte(old), []byte(text), 1)
}
