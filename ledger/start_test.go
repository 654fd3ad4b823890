package ledger

import (
	"io"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func TestAHeadThatIsRememberedLateDoesNotForkItsRun(t *testing.T) {
	l := createOn(t, vfs.NewMem())
	run := start(t, l, "")
	opened, err := l.Head(run)
	check(t, err)
	// Another caller has found the run by its name, and got in before Start could note the head.
	add(t, l, run, says("a")...)
	l.rememberHead(t.Context(), run, opened)
	equal(t, "the next number", add(t, l, run, says("b")...).Seq, 2)
	equal(t, "the run", textOf(t, l, run), "a b")
}

// interrupting calls once before its first read.
type interrupting struct {
	io.Reader
	once func()
}

func (i *interrupting) Read(into []byte) (int, error) {
	if once := i.once; once != nil {
		i.once = nil
		once()
	}
	return i.Reader.Read(into)
}

func TestANameThatIsTakenAndFlushedDuringAStartIsNotGivenTwice(t *testing.T) {
	files := vfs.NewMem()
	l := reopen(t, createOn(t, files), files)
	// A salt is drawn after the name was looked up, and before the sequencer claims it.
	l.random = &interrupting{l.random, func() {
		start(t, l, "twin")
		erase(t, l, Erasure{Run: start(t, l, "", says("an erasure flushes the labels")...)})
	}}
	wantError(t, errorOf(l.Start(t.Context(), Opening{Name: "twin"})), ErrNameTaken)
}
