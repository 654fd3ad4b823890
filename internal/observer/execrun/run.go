// Package execrun records one observed command as one run, from its opening to its seal.
package execrun

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/observer"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/ledger"
)

// step is the name of the run's one step, through which the audit reads the exit code.
const step = "exec"

// patience is how long descendants outlive the command before the user is told.
const patience = time.Second

// ErrLeftOpen marks a run that could not be sealed, and is left for [Settle].
var ErrLeftOpen = errors.New("left open, and may lack actions")

// Job is a command to record.
type Job struct {
	Ledger *ledger.Ledger
	// Dir is the ledger's folder.
	Dir      string
	Name     string
	Subjects []string
	// Command's Record is set by Run.
	Command observer.Command
	// Linger, unless 0, is how long descendants may outlive the command before they are killed.
	Linger time.Duration
	// Lingering, if set, is called when descendants keep the run open.
	Lingering func()
	// Watchdog, if set, are the arguments with which this program waits for the end of its stdin, then calls [Settle].
	Watchdog []string
}

// Result is a recorded command.
type Result struct {
	Run uint64
	observer.Exit
}

// details go into the run's opening.
type details struct {
	Command   string         `json:"command"`
	Folder    string         `json:"folder"`
	User      int            `json:"uid"`
	Reads     bool           `json:"reads"`
	Inherited map[int]string `json:"inherited_for_writing,omitempty"`
}

// Run executes the job. The context can only prevent its start: a later signal is for the command, whose end must still be recorded.
func Run(ctx context.Context, job Job) (Result, error) {
	claim, err := observer.NewClaim(job.Dir)
	if err != nil {
		return Result{}, err
	}
	settled := true
	defer func() { claim.Release(settled) }()
	if job.Watchdog != nil {
		if err := claim.Watch(job.Watchdog...); err != nil {
			return Result{}, err
		}
	}
	run, err := job.open(ctx, claim.Key)
	if err != nil {
		settled = !errors.Is(err, ledger.ErrStorage)
		return Result{}, err
	}
	job.Command.Record = func(events []event.Draft) error { return appendTo(job.Ledger, run, events) }
	exit, err := job.observe(ctx)
	sealErr := job.Command.Record(job.ending(exit, err))
	if settled = sealErr == nil; !settled {
		return Result{run, exit}, fmt.Errorf("run %d is %w: %w", run, ErrLeftOpen, cmp.Or(err, sealErr))
	}
	return Result{run, exit}, err
}

func appendTo(l *ledger.Ledger, run uint64, events []event.Draft) error {
	_, err := l.Append(context.Background(), run, ledger.Batch{Events: events})
	return err
}

func now(body event.Body, words event.Activity) event.Draft {
	draft := words.Draft(body)
	draft.SourceTime = time.Now()
	return draft
}

func seal(end event.End, why string) event.Draft {
	return event.Draft{Body: event.RunSealed{End: end}, Payload: []byte(why), SourceTime: time.Now()}
}

func (job Job) open(ctx context.Context, key string) (uint64, error) {
	folder, _ := os.Getwd() // a command can run in a folder that was deleted
	var about bytes.Buffer
	err := output.JSONLine(&about, details{
		Command: observer.CommandLine(job.Command.Args), Folder: folder, User: os.Getuid(),
		Reads: job.Command.Reads, Inherited: observer.InheritedWrites(),
	})
	if err != nil {
		return 0, err
	}
	opened, err := job.Ledger.Start(ctx, ledger.Opening{
		Name: job.Name, Subjects: job.Subjects, Details: about.Bytes(), Key: key,
		Events: []event.Draft{now(event.StepStarted{}, event.Activity{Step: step})},
	})
	return opened.Run, err
}

// notStarted marks an error before which the command did nothing.
type notStarted struct{ error }

func (n notStarted) Unwrap() error { return n.error }

func (job Job) observe(ctx context.Context) (observer.Exit, error) {
	process, err := observer.Start(ctx, job.Command)
	if _, unrecorded := errors.AsType[*observer.RecordError](err); unrecorded {
		return observer.Exit{}, err
	} else if err != nil {
		return observer.Exit{Code: ExitCode(err)}, notStarted{err}
	}
	<-process.Exited()
	if job.Linger > 0 {
		defer time.AfterFunc(job.Linger, process.Kill).Stop()
	} else if job.Lingering != nil {
		defer time.AfterFunc(patience, job.Lingering).Stop()
	}
	return process.Wait()
}

// ExitCode is what a shell returns for a command that could not be started for this reason, or else 1.
func ExitCode(err error) int {
	switch {
	case !errors.Is(err, observer.ErrNotExecuted):
		return 1
	case errors.Is(err, os.ErrNotExist) || errors.Is(err, exec.ErrNotFound):
		return 127
	}
	return 126
}

func (job Job) ending(exit observer.Exit, err error) []event.Draft {
	end, why := event.Failed, fmt.Sprintf("exit code %d", exit.Code)
	switch _, idle := errors.AsType[notStarted](err); {
	case idle:
		why = err.Error()
	case err != nil:
		var lost event.ObservationLost
		if unrecorded, ok := errors.AsType[*observer.RecordError](err); ok {
			lost.Count = uint64(unrecorded.Actions)
		}
		return brokenOff(lost, err.Error())
	case exit.Signal != 0:
		why = fmt.Sprintf("ended by signal %d (%v)", exit.Signal, exit.Signal)
	case exit.Code == 0:
		end = event.Completed
	}
	if exit.Killed > 0 {
		why += fmt.Sprintf("; killed %s that outlived the command by %v", output.Count(exit.Killed, "descendant"), job.Linger)
	}
	return []event.Draft{
		now(event.Command{ExitCode: new(int64(exit.Code))}, event.Activity{Step: step, Command: observer.CommandLine(job.Command.Args)}),
		now(event.StepFinished{}, event.Activity{Step: step}),
		seal(end, why),
	}
}
