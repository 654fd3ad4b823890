package ledger

import (
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger/internal/socket"
	"github.com/docket-ledger/docket/signer"
)

// hasty shares a ledger, and changes some limits.
func hasty(change func(*limits)) Options {
	options := Options{Shared: true, limits: defaultLimits}
	change(&options.limits)
	return options
}

func say(c *Composer, text string) error { return c.Add(says(text)[0], nil) }

// unanswering stands in for a holder that is killed after it has served a call, and before it has answered.
// It holds a folder, passes calls on, and at the first of that name runs meanwhile, closes the ledger and hangs up.
func unanswering(t *testing.T, name string, meanwhile func(holder *Ledger)) (dir string) {
	dir = t.TempDir()
	holder := opened(t, dir, hasty(func(l *limits) { l.grace = time.Millisecond }))
	begun(t, holder)
	public, private := filepath.Join(dir, socketFile), filepath.Join(dir, "behind")
	check(t, os.Rename(public, private))
	listener, err := socket.Listen(public)
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	relay := func(from, to *socket.Conn, pass func(body []byte) bool) {
		defer to.Close()
		for {
			if kind, body, err := from.Receive(); err != nil || !pass(body) || to.Send(kind, body) != nil {
				return
			}
		}
	}
	go func() {
		for front, err := listener.Accept(); err == nil; front, err = listener.Accept() {
			back, err := socket.Dial(private)
			if err != nil {
				front.Close()
				continue
			}
			var fatal atomic.Bool
			go relay(front, back, func(body []byte) bool {
				var header callHeader
				_, _ = wireDecoder.UnmarshalFirst(body, &header)
				fatal.Store(header.Operation == name)
				return true
			})
			go relay(back, front, func([]byte) bool {
				if fatal.Load() {
					meanwhile(holder)
					holder.Close()
				}
				return !fatal.Load()
			})
		}
	}()
	return dir
}

func TestAWriteWhoseAnswerIsLostIsFoundAgain(t *testing.T) {
	ctx := t.Context()
	another := func(holder *Ledger) { _, _ = holder.Append(ctx, 1, Batch{Events: says("later")}) }
	for name, c := range map[string]struct {
		call  string
		write func(*Ledger) (Appended, error)
		want  Appended
	}{
		"Start": {"append", func(l *Ledger) (Appended, error) {
			return l.Start(ctx, Opening{Name: "once", Events: says("a")})
		}, Appended{Run: 2, Index: 2, Count: 2}},
		"Append": {"append", func(l *Ledger) (Appended, error) {
			return l.Append(ctx, 1, Batch{Events: says("a", "b"), ExpectSeq: 1})
		}, Appended{Run: 1, Seq: 1, Index: 2, Count: 2}},
		"Compose": {"commit", func(l *Ledger) (Appended, error) {
			return l.Compose(ctx, 1, func(c *Composer) error { return errors.Join(say(c, "a"), say(c, "b")) })
		}, Appended{Run: 1, Seq: 1, Index: 2, Count: 2}},
	} {
		t.Run(name, func(t *testing.T) {
			l := opened(t, unanswering(t, c.call, another), sharing)
			appended, err := c.write(l)
			check(t, err)
			equal(t, "what was appended", appended, c.want)
			equal(t, "whether it has taken over", holds(l), true)
			equal(t, "the size", l.Status().Size, 5)
		})
	}
}

func TestAWriteThatCannotBeFoundAgainHasAnUnknownOutcome(t *testing.T) {
	ctx := t.Context()
	erase := func(holder *Ledger) { _, _ = holder.Erase(ctx, Erasure{Run: 1, Reason: "asked"}) }
	l := opened(t, unanswering(t, "append", erase), sharing)
	wantError(t, errorOf(l.Append(ctx, 1, Batch{Events: says("a")})), ErrStorage)
	equal(t, "the run's events", len(collect(t, l.Events(1, Read{}))), 2)

	l = opened(t, unanswering(t, "hold", func(*Ledger) {}), sharing)
	wantError(t, l.Hold(ctx, 1, ""), ErrStorage)
	equal(t, "the size", l.Status().Size, 3)

	dir := unanswering(t, "append", func(holder *Ledger) { os.Remove(must(holder.KeyFile())) })
	wantError(t, errorOf(opened(t, dir, sharing).Append(ctx, 1, Batch{Events: says("a")})), ErrStorage)
}

func TestAComposeOutlivesItsHolder(t *testing.T) {
	for _, overtaken := range []bool{false, true} {
		holder, joined := pair(t, hasty(func(l *limits) { l.grace = time.Millisecond }))
		run, calls := begun(t, joined), 0
		_, err := joined.Compose(t.Context(), run, func(c *Composer) error {
			calls++
			check(t, holder.Close())
			if overtaken {
				check(t, errorOf(opened(t, holder.dir, sharing).Append(t.Context(), run, Batch{Events: says("other")})))
			}
			return errors.Join(errorOf(c.Once("key")), say(c, "mine"))
		})
		equal(t, "the calls", calls, 1)
		if _, refused := errors.AsType[*SequenceError](err); overtaken {
			equal(t, "whether it was refused", refused, true)
			equal(t, "the run", wordsOf(t, joined, run), "other")
			continue
		}
		check(t, err)
		again, err := joined.Append(t.Context(), run, Batch{Events: says("mine"), Key: "key"})
		check(t, err)
		equal(t, "whether the key is known", again.Repeated, true)
	}
}

func TestAStalledComposeKeepsNobodyOut(t *testing.T) {
	holder, joined := pair(t, hasty(func(l *limits) { l.stall = 20 * time.Millisecond }))
	run := begun(t, joined, says("secret")...)
	_, err := joined.Compose(t.Context(), run, func(c *Composer) error {
		return errors.Join(errorOf(holder.Erase(t.Context(), Erasure{Run: run, Reason: "asked"})), say(c, "from the secret"))
	})
	wantMessage(t, err, "had an erasure")
	equal(t, "the run's events", len(collect(t, holder.Events(run, Read{}))), 2)
}

func TestAJoinedAppendThatIsCancelledAppendsNothing(t *testing.T) {
	holder, joined := pair(t, sharing)
	run := begun(t, joined)
	check(t, errorOf(holder.Compose(t.Context(), run, func(*Composer) error {
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
		defer cancel()
		wantError(t, errorOf(joined.Append(ctx, run, Batch{Events: says("late")})), context.DeadlineExceeded)
		return nil
	})))
	check(t, errorOf(joined.Append(t.Context(), run, Batch{Events: says("next")})))
	equal(t, "the run", wordsOf(t, holder, run), "next")
}

func TestIteratorsGoOnUnderTheNextHolder(t *testing.T) {
	const events = 3000
	for name, iterate := range map[string]func(*Ledger) iter.Seq2[event.Event, error]{
		"Events": func(l *Ledger) iter.Seq2[event.Event, error] { return l.Events(1, Read{}) },
		"Log":    func(l *Ledger) iter.Seq2[event.Event, error] { return l.Log(Read{From: 1}) },
		"Tail":   func(l *Ledger) iter.Seq2[event.Event, error] { return l.Tail(t.Context(), Read{From: 1}) },
	} {
		t.Run(name, func(t *testing.T) {
			writer := opened(t, t.TempDir(), sharing)
			begun(t, writer, blanks(events-1)...)
			reader, next, want := opened(t, writer.dir, sharingToRead), uint64(0), uint64(events)
			if name == "Tail" {
				want++
			}
			for e, err := range iterate(reader) {
				check(t, err)
				equal(t, "the event", e.Seq, next)
				switch next++; next {
				case 10:
					check(t, writer.Close())
				case 1000:
					equal(t, "whether the reader holds the folder", holds(reader), true)
					check(t, errorOf(opened(t, writer.dir, sharing).Append(t.Context(), 1, Batch{Events: blanks(1)})))
				}
				if name == "Tail" && next == want {
					break
				}
			}
			equal(t, "the events", next, want)
		})
	}
}

func TestAWaitingTailMovesOnAndEndsWithClose(t *testing.T) {
	holder, joined := pair(t, sharing)
	seen := make(chan error)
	go func() {
		for _, err := range joined.Tail(t.Context(), Read{}) {
			seen <- err
		}
	}()
	check(t, errors.Join(<-seen, holder.Close()))
	begun(t, opened(t, holder.dir, sharing))
	check(t, errors.Join(<-seen, joined.Close()))
	wantError(t, <-seen, ErrClosed)
}

// interrupted calls meanwhile once it has taken a megabyte.
type interrupted struct {
	bytes.Buffer
	meanwhile func()
}

func (w *interrupted) Write(p []byte) (int, error) {
	if w.Len() >= 1<<20 {
		w.meanwhile()
	}
	return w.Buffer.Write(p)
}

func TestStreamsGoOnUnderTheNextHolder(t *testing.T) {
	ctx := t.Context()
	streams := map[string]func(*Ledger, io.Writer) error{
		"Export": func(l *Ledger, w io.Writer) error { return errorOf(l.Export(ctx, w, Selection{All: true})) },
		"Backup": func(l *Ledger, w io.Writer) error { return errorOf(l.Backup(ctx, w)) },
	}
	for name, stream := range streams {
		t.Run(name, func(t *testing.T) {
			writer := opened(t, t.TempDir(), hasty(func(l *limits) { l.stall = 100 * time.Millisecond }))
			var drafts []event.Draft
			for i := range 3000 {
				drafts = append(drafts, says(string(noise(uint64(i), 2000)))...)
			}
			run, reader := begun(t, writer, drafts...), opened(t, writer.dir, sharingToRead)
			checkpointOf(t, writer.writer())
			grow := func() {
				writer = opened(t, writer.dir, Options{Shared: true, limits: writer.options.limits})
				begun(t, writer)
			}
			for _, meanwhile := range []func(){
				func() { check(t, writer.Close()) },
				func() { equal(t, "whether the reader holds the folder", holds(reader), true); grow() },
			} {
				var want bytes.Buffer
				check(t, stream(reader, &want))
				got := &interrupted{meanwhile: sync.OnceFunc(meanwhile)}
				check(t, stream(reader, got))
				equal(t, "whether the stream is whole", bytes.Equal(got.Bytes(), want.Bytes()), true)
			}
			// A reader that takes nothing does not hold an erasure up, and is not given a mixture of before and after.
			err := stream(reader, &interrupted{meanwhile: sync.OnceFunc(func() {
				check(t, errors.Join(errorOf(writer.Erase(ctx, Erasure{Run: run, Reason: "asked"})), writer.Close()))
			})})
			wantError(t, err, errChanged)
		})
	}
}

func TestTheCountOfErasuresRisesAcrossHolders(t *testing.T) {
	holder, joined := pair(t, sharing)
	var counts []uint64
	for _, run := range []uint64{begun(t, holder, says("a")...), begun(t, holder, says("b")...)} {
		counts = append(counts, joined.Erasures())
		check(t, errors.Join(errorOf(holder.Erase(t.Context(), Erasure{Run: run, Reason: "asked"})), holder.Close()))
		holder = opened(t, holder.dir, sharing)
	}
	if counts = append(counts, joined.Erasures()); counts[0] >= counts[1] || counts[1] >= counts[2] {
		t.Fatalf("the counts are %v", counts)
	}
}

func TestATakeoverUsesTheJoinersOwnPassphrase(t *testing.T) {
	withPassphrase := Options{Shared: true, Passphrase: func() ([]byte, error) { return []byte("sesame"), nil }}
	holder, knowing := pair(t, withPassphrase)
	unknowing := opened(t, holder.dir, sharing)
	begun(t, unknowing)
	check(t, holder.Close())
	wantError(t, errorOf(unknowing.Start(t.Context(), Opening{})), signer.ErrPassphrase)
	wantError(t, unknowing.Status().Fault, signer.ErrPassphrase)
	wantError(t, errorOf(unknowing.TrustFile()), signer.ErrPassphrase)
	begun(t, knowing)
	begun(t, unknowing)
	check(t, unknowing.Close())
}

func TestAJoinerGoesOnWithNoOtherLedger(t *testing.T) {
	holder, joined := pair(t, sharing)
	check(t, errors.Join(holder.Close(), os.RemoveAll(holder.dir)))
	other := opened(t, holder.dir, sharing)
	wantMessage(t, errorOf(joined.Start(t.Context(), Opening{})), "another ledger")
	equal(t, "the other's size", other.Status().Size, 1)
}

func TestRacingCreatorsEndWithOneLedger(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new")
	origins, errs := make([]string, 6), make([]error, 6)
	together(len(origins), func(i int) {
		l, err := Create(dir, Setup{}, sharing)
		if errs[i] = err; err == nil {
			origins[i], errs[i] = l.Status().Origin, errors.Join(errorOf(l.Start(t.Context(), Opening{})), l.Close())
		}
	})
	check(t, errors.Join(errs...))
	equal(t, "the origins", len(slices.Compact(origins)), 1)
	equal(t, "the runs", len(collect(t, opened(t, dir, sharing).Runs())), len(errs))
	for _, setup := range []Setup{{Origin: "example.com/other"}, {KeyType: signer.P256}} {
		wantError(t, errorOf(Create(dir, setup, sharing)), ErrExists)
	}
	wantError(t, errorOf(Create(dir, Setup{}, Options{})), ErrExists)
}

func TestWhatCannotJoinIsToldWhy(t *testing.T) {
	dir, brief := t.TempDir(), hasty(func(l *limits) { l.join, l.silence = time.Millisecond, 50*time.Millisecond })
	holder := opened(t, dir, Options{})
	locked := func(err error, says string) {
		t.Helper()
		wantError(t, err, ErrLocked)
		wantMessage(t, err, says)
	}
	locked(errorOf(Open(dir, brief)), "does not share it with Options.Shared or Ledger.Share")

	listener, err := socket.Listen(filepath.Join(dir, socketFile))
	check(t, err)
	go func() {
		if conn, err := listener.Accept(); err == nil {
			later, _ := encode(greeting{Version: protocolVersion + 1})
			_, _, _ = conn.Receive()
			_ = conn.Send(frameGreeting, later)
		}
	}()
	locked(errorOf(Open(dir, sharing)), "use one release of Docket for both")
	locked(errorOf(Open(dir, brief)), "may be stopped")
	check(t, errors.Join(listener.Close(), holder.Share()))

	begun(t, opened(t, dir, sharing))
	locked(errorOf(Open(dir, Options{})), "can join it with Options.Shared")
	locked(errorOf(Open(dir, Options{Shared: true, KeyLost: true})), "needs the folder alone")
	locked(errorOf(Rebuild(t.Context(), dir, sharing)), "needs the folder alone")
	wantMessage(t, errorOf(opened(t, dir, sharing).Rotate(t.Context(), NewKey{Key: testKey})), "a key that this one keeps")
}

func TestALedgerWorksAloneWhereNoSocketCanBeMade(t *testing.T) {
	dir := t.TempDir()
	check(t, os.MkdirAll(filepath.Join(dir, socketFile, "in-the-way"), 0o700))
	l := opened(t, dir, sharing)
	begun(t, l)
	wantMessage(t, l.Share(), "sharing the ledger")
}

func TestPathsMeanTheSameToHolderAndJoiner(t *testing.T) {
	t.Chdir(t.TempDir())
	dir := filepath.Join(strings.Repeat("long", 40), "ledger")
	check(t, os.Mkdir(filepath.Dir(dir), 0o700))
	holder, joined := opened(t, dir, sharing), opened(t, dir, sharing)
	equal(t, "the key file", must(joined.KeyFile()), absolute(must(holder.KeyFile())))
	check(t, holder.Close())
	equal(t, "whether the socket stays", exists(holder.options.fs, filepath.Join(dir, socketFile)), false)
	t.Chdir(t.TempDir())
	begun(t, joined)
}
