package ledger

import (
	"testing"

	"github.com/docket-ledger/docket/verify"
)

func TestRunsSurviveReopening(t *testing.T) {
	dir := t.TempDir()
	l := createIn(t, dir, Setup{}, Options{})
	run := start(t, l, "first", says("a")...)
	add(t, l, run, says("b")...)
	check(t, l.Close())

	l = openIn(t, dir, Options{})
	add(t, l, run, says("c")...)
	check(t, l.Close())

	l = openIn(t, dir, Options{ReadOnly: true})
	equal(t, "the run", textOf(t, l, run), "a b c")
	equal(t, "the status", l.Status(), Status{Origin: l.origin, Size: 5, Signed: 5})
	capsule, _ := capsuleOf(t, l, Selection{All: true})
	equal(t, "the proved run", verified(t, l, capsule, verify.Options{RequireAll: true}).Runs[0].Name, "first")
}
