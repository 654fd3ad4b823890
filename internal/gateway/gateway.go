// Package gateway stands between an MCP client and a server on stdio, and makes one run of their connection.
//
// It passes lines on unchanged, each once it is on record. Under a policy, a call of a tool
// reaches the server only with a recorded dispatch, and a line that two readers could take differently
// reaches nobody. docs/mcp.md has the behaviour.
package gateway

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/observer"
	"github.com/docket-ledger/docket/ledger"
)

// Config describes one connection.
type Config struct {
	// Dir is the ledger's folder. The ledger is created if it is missing, and shared with other processes.
	Dir    string
	Ledger ledger.Options
	// Policy governs the run. Without one it is observed.
	Policy *gate.Policy
	// Observe records what the server's processes do, beside what each call is meant to.
	Observe bool
	// Name begins the run's name. The default is made from the program's.
	Name string

	// Command and Env start the server. Neither is recorded, but for the name of the program.
	Command, Env []string
	// Stderr is the server's, or nil for this process's own.
	Stderr *os.File

	// In and Out lead to the client. A read of In may outlast Serve.
	In  io.Reader
	Out io.Writer
	// Signals are passed on to the server, and end the connection.
	Signals <-chan os.Signal
	// Notify is told, in one line, what the user should know. The line holds untrusted text. If it blocks, lines are dropped.
	Notify func(string)
}

// Serve runs the server until the connection ends, seals the run, and returns the server's exit code.
// The context can only prevent the start.
func Serve(ctx context.Context, config Config) (code int, err error) {
	path, err := config.check()
	if err != nil {
		return 0, err
	}
	if config.Dir, err = filepath.Abs(config.Dir); err != nil {
		return 0, err
	}
	notices := newNotices(config.Notify)
	defer notices.close()
	config.Notify, config.Ledger.Shared = notices.post, true
	e, err := engine.Open(config.Dir, engine.Config{Policy: config.Policy, Ledger: config.Ledger, Agent: "mcp"})
	if err != nil {
		return 0, err
	}
	defer func() {
		if closeErr := e.Close(); errors.Is(closeErr, ledger.ErrUnsigned) {
			config.Notify("the last events are recorded and not signed yet: " + closeErr.Error())
		} else {
			err = cmp.Or(err, closeErr)
		}
	}()
	return serve(ctx, config, path, e)
}

// check finds the server's program.
func (c Config) check() (path string, _ error) {
	if len(c.Command) == 0 {
		return "", errors.New("the server's command is missing")
	}
	if c.Policy != nil {
		for _, review := range c.Policy.Charter().Reviews {
			if len(review.Voters) > 0 {
				return "", fmt.Errorf("the policy's review %s has voters, and a gateway has no models to ask; let the rule escalate to a person", review.Name)
			}
		}
	}
	if c.Observe {
		if err := observer.Supported(); err != nil {
			return "", err
		}
	}
	return observer.LookPath(c.Command[0])
}

func serve(ctx context.Context, config Config, path string, e *engine.Engine) (int, error) {
	sealAbandoned(e, config.Dir, config.Notify)
	claim, err := newClaim(config.Dir, config.Observe)
	if err != nil {
		return 0, fmt.Errorf("marking the connection as open: %w", err)
	}
	b, err := openBook(ctx, config, e, claim.key)
	if err != nil {
		claim.release(!errors.Is(err, ledger.ErrStorage))
		return 0, err
	}
	config.Notify(fmt.Sprintf("recording this connection as run %d in %s", b.run(), config.Dir))
	var w *witness
	if config.Observe {
		w = newWitness(b, e.Ledger(), config.Policy)
	}
	how := ending{end: event.Failed}
	if server, err := startServer(ctx, config, path, w); err != nil {
		how.why, how.err = "the server was not started: "+err.Error(), err
	} else {
		how = connect(config, b, w, server)
	}
	// A run that could not record the loss of actions is left for the next gateway, which does.
	if err = w.recordLoss(how.err); err == nil {
		err = b.seal(how.end, how.why)
	}
	sealed := err == nil || errors.Is(err, event.ErrSealed)
	if claim.release(sealed); !sealed {
		return 0, fmt.Errorf("run %d is left open, for the next gateway on this ledger to seal: %w", b.run(), err)
	}
	return how.code, how.err
}

func openBook(ctx context.Context, config Config, e *engine.Engine, key string) (book, error) {
	program := filepath.Base(config.Command[0])
	if !event.IsIdentifier(program) {
		program = "server"
	}
	name := cmp.Or(config.Name, "mcp-"+program) + "-" + strings.ToLower(rand.Text()[:10])
	if config.Policy == nil {
		opened, err := e.Ledger().Start(ctx, ledger.Opening{Name: name, Key: key})
		return observedBook{e.Ledger(), opened.Run}, err
	}
	external, err := e.StartExternal(ctx, name, engine.Hosting{OtherTools: true, OutlivesRejection: true, InProcess: true, Key: key})
	return governedBook{external, config.Dir, e.Ledger().Now}, err
}
