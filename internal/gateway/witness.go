package gateway

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/observer"
	"github.com/docket-ledger/docket/ledger"
)

// startUpAction is an action of a server that had yet to answer anything or be given a call. No rule judges it.
var startUpAction = event.Custom{Name: "mcp.startup"}

// startUpPatience is how long the first call waits for the answer to a request that went before it.
const startUpPatience = 30 * time.Second

// quietRuntimes keep Node from io_uring, which cannot be observed, and Python from writing a cache at each late import.
var quietRuntimes = []string{"UV_USE_IO_URING=0", "PYTHONDONTWRITEBYTECODE=1"}

// witness records what the server's processes do, and what its calls are meant to. Its methods accept nil, and then do nothing.
type witness struct {
	book    book
	ledger  *ledger.Ledger
	policy  *gate.Policy
	process *observer.Process

	// started is closed when the start-up is over, and asked says that the server has been sent a request.
	started chan struct{}
	asked   atomic.Bool
	once    sync.Once

	mu sync.Mutex
	// purposes are those of the calls under way.
	purposes []*purpose
}

func newWitness(b book, l *ledger.Ledger, policy *gate.Policy) *witness {
	return &witness{book: b, ledger: l, policy: policy, started: make(chan struct{})}
}

func (w *witness) start(ctx context.Context, command observer.Command) (_ *observer.Process, err error) {
	if command.Env == nil {
		command.Env = os.Environ()
	}
	for _, setting := range quietRuntimes {
		name, _, _ := strings.Cut(setting, "=")
		if !slices.ContainsFunc(command.Env, func(given string) bool { return strings.HasPrefix(given, name+"=") }) {
			command.Env = append(slices.Clip(command.Env), setting)
		}
	}
	command.Record, command.OmitArguments = w.record, true
	command.Reads = w.policy != nil && slices.ContainsFunc(w.policy.Tools(), func(tool event.Tool) bool {
		target, _ := w.policy.Target(tool.Name)
		return target.Kind == event.FileRead
	})
	w.process, err = observer.Start(ctx, command)
	return w.process, err
}

func (w *witness) flush() error {
	if w == nil {
		return nil
	}
	return w.process.Flush()
}

func (w *witness) expectAnswer() {
	if w != nil {
		w.asked.Store(true)
	}
}

// awaitStartUp keeps a client that does not wait for its handshake from having the server's start-up laid to its first call.
func (w *witness) awaitStartUp() {
	if w == nil {
		return
	}
	if w.asked.Load() {
		select {
		case <-w.started:
		case <-w.process.Exited():
		case <-time.After(startUpPatience):
		}
	}
	w.endStartUp()
}

func (w *witness) endStartUp() {
	if w != nil {
		w.once.Do(func() {
			_ = w.flush() // the next flush fails too
			close(w.started)
		})
	}
}

func (w *witness) isStarting() bool {
	select {
	case <-w.started:
		return false
	default:
		return true
	}
}

// announce records a call's intents, before the server has it.
func (w *witness) announce(c *call) error {
	if w == nil || w.policy == nil {
		return nil
	}
	p := purposeOf(c, w.policy)
	if intents := p.intents(); len(intents) > 0 {
		if err := w.book.record(intents...); err != nil {
			return err
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.purposes = append(w.purposes, p)
	return nil
}

func (w *witness) retract(c *call) {
	if w != nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.purposes = slices.DeleteFunc(w.purposes, func(p *purpose) bool { return p.call == c.number })
	}
}

// record takes the observer's events. Its error kills the server, which cannot go on once the run has ended.
func (w *witness) record(seen []event.Draft) error {
	var drafts []event.Draft
	for _, draft := range seen {
		drafts = append(drafts, w.interpret(draft)...)
	}
	if len(drafts) == 0 {
		return nil
	}
	err := w.book.record(drafts...)
	if errors.Is(err, event.ErrSealed) {
		drafts = slices.Concat(seen, []event.Draft{{Body: event.RunSealed{End: event.Ended}, Payload: []byte("the server acted after its run had ended")}})
		if _, lateErr := w.ledger.StartLate(context.Background(), ledger.Opening{Continues: w.book.run(), Events: drafts}); lateErr != nil {
			return lateErr
		}
	}
	if err != nil {
		return err
	}
	return w.book.ended()
}

// interpret returns the events that stand for one that the observer saw.
func (w *witness) interpret(seen event.Draft) []event.Draft {
	action, acts := seen.Body.(event.SystemAction)
	if !acts {
		return []event.Draft{seen}
	}
	reads := action.Kind == event.FileRead
	if w.isStarting() {
		if reads {
			return nil
		}
		seen.Body, seen.Payload = startUpAction, fmt.Appendf(nil, `{"kind":%q,"pid":%d,"failed":%t,%s`, action.Kind, action.PID, action.Failed, seen.Payload[1:])
		return []event.Draft{seen}
	}
	words, _ := event.Event{Payload: event.Payload{State: event.Present, Bytes: seen.Payload}}.Activity()
	done := deed{action.Kind, words.Target, words.To}
	w.mu.Lock()
	defer w.mu.Unlock()
	if slices.ContainsFunc(w.purposes, func(p *purpose) bool { return p.creates(done) }) {
		action.Kind = event.FileWrite
		write := event.Activity{Target: done.to, Error: words.Error}.Draft(action)
		write.SourceTime = seen.SourceTime
		return []event.Draft{seen, write}
	}
	if slices.ContainsFunc(w.purposes, func(p *purpose) bool { return slices.Contains(p.announced, done) }) {
		return []event.Draft{seen}
	}
	for _, p := range w.purposes {
		if implied := p.implied(done); len(implied) > 0 {
			for i := range implied {
				implied[i].SourceTime = seen.SourceTime
			}
			return append(implied, seen)
		}
	}
	if reads && (isRuntimeFile(words.Target) || slices.ContainsFunc(w.purposes, func(p *purpose) bool { return p.readsAnything })) {
		return nil
	}
	return []event.Draft{seen}
}

// recordLoss records it if the error, with which the server ended, means that actions may be missing.
func (w *witness) recordLoss(err error) error {
	unrecorded, counted := errors.AsType[*observer.RecordError](err)
	if w == nil || err == nil || w.process == nil && !counted {
		return nil
	}
	var lost event.ObservationLost
	if counted {
		lost.Count = uint64(unrecorded.Actions)
	}
	return w.book.record(event.Activity{Error: err.Error()}.Draft(lost))
}
