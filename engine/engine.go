// Package engine runs governed tasks: no effect without a recorded, checkable authority.
//
// A planner, which is a model or plain code, only proposes tool calls. The engine
// puts each to the gate, records the decision, and records the dispatch durably
// before the tool is called. The caller can drive with [Run.Call], or let
// [Run.Drive] loop over a [Planner].
//
// A run has no state but its events, each admitted by package projections, so
// [Engine.Resume] takes it up in a new process from the log alone.
//
// # For a program that embeds the engine
//
// [Open] takes a [Config] with a policy and each [Tool]. [Engine.Start] gives a [Run], whose calls
// return an [Observation], or a [HaltError], [ErrAwaitingApproval] or [ErrInDoubt]. That is all that most programs need.
//
//   - People: [Pending] lists what waits, package approval signs a ruling, and [Submit] hands it in. [Cancel] ends a run from outside.
//   - Stopping and starting: [Engine.Shutdown] lets the calls under way finish, and [OpenRuns] lists what there is to resume.
//   - Models: a [Planner] proposes and a [Voter] reviews, and both record their model calls with a [Recorder].
//     Packages model and review have them ready-made. [ReadAnswer] returns the final answer.
//   - Hidden calls: [Hidden], with a [Shadow].
//   - Afterwards: [Rerun] plays a recorded run back to agent code, and [History] lists its calls.
//
// # For the host of an external run
//
// The rest is for code that runs tools outside the engine, as the MCP gateway, the server's clients and Temporal's
// workers do. An embedder needs none of it.
//
//   - [Engine.StartExternal] takes a [Hosting] and gives an [External]. Each of its steps returns a [Progress]. The host
//     runs a tool only for a Grant, and hands in a [Report]; for a review it takes a [Poll] and hands in each [Statement].
//     Package client has the same steps over HTTP.
//   - [Tool.Attempt], [Tool.Recover], [Poll.Hear], [Step.ArgumentsJSON], [IsTransient] and [WithRemote] let
//     a host use the tools, voters and planners that were written for an engine, and treat them as one would.
package engine

import (
	"cmp"
	"context"
	"crypto"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/signer"
)

// Config describes an engine.
type Config struct {
	Tools []Tool
	// Policy binds the runs that are started. Without one, reads are allowed and writes escalate.
	Policy *gate.Policy
	// Gate, if set, decides in place of the policy's rules; budgets and approvers
	// still come from the policy. No verifier can evaluate its decisions again.
	Gate gate.Gate
	// Voters are those that the policy's reviews name.
	Voters map[string]Voter
	// Fallbacks, by tool, stand in for calls whose review has too little confidence.
	Fallbacks map[string]Fallback
	// Models are the names under which planners and voters record model calls. They enter envelopes for good.
	Models []string
	// Answers adds the tool "answer", by which a final answer passes the gate. See [ReadAnswer].
	Answers bool
	// Shadow, if set, lets runs make the [Hidden] calls that the policy allows.
	Shadow *Shadow
	// Agent is the name to which continuation tokens are bound. The default is "agent".
	Agent string
	// GateKey is the Ed25519 key that signs those tokens. The default is a key file in the ledger's folder.
	GateKey crypto.Signer
	// Ledger says how to open the ledger, and holds the clock.
	Ledger ledger.Options
}

// Engine starts and resumes runs on one ledger. It is safe for concurrent use.
type Engine struct {
	ledger  *ledger.Ledger
	config  Config
	tools   map[string]*tool
	gateKey ed25519.PublicKey

	locks driverLocks
	// draining is closed once nothing new may begin.
	draining chan struct{}

	mu     sync.Mutex
	busy   map[uint64]bool // the runs that a driver is acting on
	acting sync.WaitGroup  // their drivers
}

// Open opens the ledger in a folder. It creates a missing one, and its folder, but not that folder's parent.
// If Config.Ledger names an Origin, it creates nothing and opens no other ledger.
func Open(dir string, config Config) (*Engine, error) {
	config.Agent = cmp.Or(config.Agent, "agent")
	if err := event.CheckName(config.Agent); err != nil {
		return nil, fmt.Errorf("the agent's name: %w", err)
	}
	var err error
	if config.Policy == nil {
		if config.Policy, err = gate.Parse([]byte("approvers: []\n")); err != nil {
			return nil, err
		}
	}
	if config.Answers {
		config.Tools = append(slices.Clip(config.Tools), answerTool(config.Policy))
	}
	config.Voters, config.Fallbacks = maps.Clone(config.Voters), maps.Clone(config.Fallbacks)
	config.Models = slices.Compact(slices.Sorted(slices.Values(config.Models)))
	e := &Engine{config: config, busy: map[uint64]bool{}, draining: make(chan struct{})}
	if e.tools, err = compileTools(config.Tools, config.Policy); err != nil {
		return nil, err
	}
	if err := e.checkReviewers(); err != nil {
		return nil, err
	}
	if err := e.checkShadow(); err != nil {
		return nil, fmt.Errorf("hidden calls: %w", err)
	}
	if e.ledger, err = ledger.Open(dir, config.Ledger); errors.Is(err, ledger.ErrNoLedger) && config.Ledger.Origin == "" {
		e.ledger, err = ledger.Create(dir, ledger.Setup{}, config.Ledger)
	}
	if err != nil {
		return nil, err
	}
	if err := e.loadGateKey(filepath.Join(dir, "keys", "gate.key")); err != nil {
		return nil, errors.Join(fmt.Errorf("the gate's key: %w", err), e.ledger.Close())
	}
	return e, nil
}

func (e *Engine) loadGateKey(path string) (err error) {
	passphrase := e.config.Ledger.Passphrase
	if e.config.GateKey == nil {
		if e.config.GateKey, err = signer.Load(path, passphrase); errors.Is(err, fs.ErrNotExist) {
			e.config.GateKey, err = newKeyFile(path, passphrase)
		}
		// Another process that shares the ledger made it first.
		if errors.Is(err, fs.ErrExist) {
			e.config.GateKey, err = signer.Load(path, passphrase)
		}
		if err != nil {
			return err
		}
	}
	var ok bool
	if e.gateKey, ok = e.config.GateKey.Public().(ed25519.PublicKey); !ok {
		return errors.New("it must be an Ed25519 key")
	}
	return nil
}

func newKeyFile(path string, passphrase func() ([]byte, error)) (crypto.Signer, error) {
	key, err := signer.Generate(signer.Ed25519)
	var secret []byte
	if err == nil && passphrase != nil {
		secret, err = passphrase()
	}
	if err := cmp.Or(err, os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return nil, err
	}
	return key, signer.Save(path, key, secret)
}

// Ledger returns the engine's ledger, to read, to export, and for [Pending] and [Submit].
func (e *Engine) Ledger() *ledger.Ledger { return e.ledger }

// Dir returns the absolute path of the ledger's folder.
func (e *Engine) Dir() string { return e.ledger.Dir() }

// GateKey returns the key that a [gate.Host] checks tokens with.
func (e *Engine) GateKey() ed25519.PublicKey { return slices.Clone(e.gateKey) }

// claim lets one driver at a time act on a run in this process. Between processes, the last to resume it supersedes the others.
func (e *Engine) claim(ctx context.Context, run uint64) (release func(), err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.busy[run] {
		return nil, fmt.Errorf("run %d: %w", run, ErrBusy)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := e.checkRunning(); err != nil {
		return nil, err
	}
	e.busy[run] = true
	e.acting.Add(1)
	return func() {
		defer e.acting.Done()
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.busy, run)
	}, nil
}
