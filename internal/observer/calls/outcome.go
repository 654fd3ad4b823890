//go:build linux && (amd64 || arm64)

package calls

import (
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/observer/tracee"
)

// Action is something that a call did, or tried.
type Action struct {
	Kind       event.ActionKind
	Target, To string
	// Failed says that it had no effect. Error says why, or why its effect is not known.
	Failed bool
	Error  string
}

// Outcome is what there is to record of a call.
type Outcome struct {
	Actions []Action
	// Missed says why an action of this call is unknown or in doubt.
	Missed string
	// Hidden says what can no longer be seen after this call.
	Hidden string
}

// Returned judges the call at its exit. Contended says that another thread may have changed what its arguments lead to.
func (c *Call) Returned(result int64, contended bool) Outcome {
	if result < 0 {
		return c.failed(unix.Errno(-result))
	}
	c.effects = slices.DeleteFunc(c.effects, func(e effect) bool { return int64(e.message) > result })
	if c.opens {
		if file, err := c.thread.Descriptor(int(result)); err == nil {
			return c.openedAs(file)
		}
	}
	outcome := c.outcome("", false)
	if guessed := slices.ContainsFunc(c.effects, effect.guessed); len(outcome.Actions) > 0 && outcome.Missed == "" && (contended || guessed) {
		outcome.Missed = c.doubt()
	}
	return outcome
}

// openedAs takes the target from the new descriptor, which knows it even if the path could not be read.
func (c *Call) openedAs(file tracee.File) Outcome {
	asked := c.effects[0].target
	moved := c.unreadable == nil && !asked.Guessed && !c.unnamed && asked.Path != file.Path
	for i := range c.effects {
		c.effects[i].target = file
	}
	c.unreadable = nil
	outcome := c.outcome("", false)
	if moved {
		outcome.Missed = c.changed(asked, file)
	}
	return outcome
}

func (c *Call) changed(before, after tracee.File) string {
	return fmt.Sprintf("%s: what was %s at the start of the call was %s at its end", c.Name, before.Path, after.Path)
}

func (e effect) guessed() bool { return e.target.Guessed || e.to.Guessed }

// doubt reads the call again, and says why the kernel may have acted on another target than was read at first.
func (c *Call) doubt() string {
	again := &Call{thread: c.thread, args: c.args, reads: c.reads}
	c.decode(again)
	if again.unreadable != nil && !slices.ContainsFunc(c.effects, effect.guessed) {
		// A thread that was killed meanwhile cannot be read, which speaks against nothing.
		if _, err := c.thread.Program(); err != nil {
			return ""
		}
	}
	for i, first := range c.effects {
		switch {
		case first.incidental:
		case i >= len(again.effects) || again.unreadable != nil || first.guessed() && again.effects[i].guessed():
			return fmt.Sprintf("%s: the target %s could not be confirmed", c.Name, first.target.Path)
		case first.target.Path != again.effects[i].target.Path:
			return c.changed(first.target, again.effects[i].target)
		case first.to.Path != again.effects[i].to.Path:
			return c.changed(first.to, again.effects[i].to)
		}
	}
	return ""
}

// Abandoned judges a call whose thread ended inside it.
func (c *Call) Abandoned() Outcome {
	return c.outcome("the thread ended during the call, which may have had its effect", false)
}

// Executed judges the call that has just replaced the thread's program. c is nil if that call was not seen.
func Executed(thread tracee.Thread, c *Call) Outcome {
	program, err := thread.Program()
	running := Action{Kind: event.ProcessExec, Target: program.Path}
	if c == nil || c.unreadable != nil {
		if err != nil {
			return Outcome{Missed: fmt.Sprintf("a program was executed that could not be named: %v", err)}
		}
		return Outcome{Actions: []Action{running}}
	}
	outcome := c.outcome("", false)
	if asked := c.effects[0].target; err == nil && program.Path != asked.Path && !isScript(asked) {
		outcome.Actions = append(outcome.Actions, running)
	}
	return outcome
}

func isScript(file tracee.File) bool {
	if file.Anonymous() {
		return false
	}
	script, err := os.OpenFile(file.Path, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return false
	}
	defer script.Close()
	var start [2]byte
	_, err = script.ReadAt(start[:], 0)
	return err == nil && string(start[:]) == "#!"
}

// A tracer sees these results of a call that a signal interrupted. The caller gets EINTR, or the call is made again.
const firstRestart, lastRestart = 512, 516

func (c *Call) failed(errno unix.Errno) Outcome {
	if firstRestart <= errno && errno <= lastRestart {
		errno = unix.EINTR
	}
	if c.unreadable != nil && namesNothing(errno) {
		return Outcome{}
	}
	c.hides = ""
	c.effects = slices.DeleteFunc(c.effects, func(e effect) bool { return e.incidental || e.message > 1 || isProbe(e, errno) })
	// A connection goes on being made, and a full or failing disk may keep a part.
	partial := slices.Contains([]unix.Errno{unix.EINPROGRESS, unix.EINTR, unix.EIO, unix.ENOSPC, unix.EDQUOT}, errno)
	return c.outcome(errno.Error(), !partial)
}

func (c *Call) outcome(problem string, failed bool) (outcome Outcome) {
	if c.hides != "" {
		outcome.Hidden = c.Name + ": " + c.hides
	}
	if c.unreadable != nil {
		outcome.Missed = fmt.Sprintf("%s: its target is not known: %v", c.Name, c.unreadable)
	}
	for _, e := range c.effects {
		// The messages before an unreadable one were read in full.
		if (c.unreadable == nil || e.message > 0) && !c.keepsNothing(e) {
			outcome.Actions = append(outcome.Actions, Action{Kind: e.kind, Target: e.target.Path, To: e.to.Path, Failed: failed, Error: problem})
		}
	}
	return outcome
}
