package findings

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/docket-ledger/docket/event"
)

// checkEvent applies the rules that one event settles.
func (t *tally) checkEvent(f *fact) {
	if f.unread {
		t.cannotJudge(f, DegenerateLoop, CallWithoutResult, ResultWithoutCall)
	}
	switch body := f.body.(type) {
	case event.ReadError:
		t.report(TransientReadError, f.mark, "a read error interrupted collection"+reasonOf(f))
	case event.ObservationLost:
		missed := map[uint64]string{0: "actions", 1: "1 action"}[body.Count]
		if missed == "" {
			missed = fmt.Sprintf("%d actions", body.Count)
		}
		t.report(ObservationLost, f.mark, "the observer missed "+missed+reasonOf(f))
	case event.Command:
		t.checkCommand(f, body)
	case event.ToolResult:
		if f.call == nil && !f.incomplete {
			t.report(ResultWithoutCall, f.mark, "a tool's result answers no open call of this run")
		} else if f.began != (mark{}) && f.at.Sub(f.began.at) > t.limits.LongRunning {
			t.finish(&span{mark: f.began, name: f.call.String()}, f)
		}
	case event.RunSealed:
		for _, c := range f.unanswered {
			t.report(CallWithoutResult, c.mark, c.String()+" had no result when the run was sealed", f.seq)
		}
	}
}

func (t *tally) checkCommand(f *fact, body event.Command) {
	if body.ExitCode != nil && *body.ExitCode != 0 {
		t.report(NonzeroExit, f.mark, fmt.Sprintf("%s exited with code %d in %s", commandOf(f), *body.ExitCode, f.subject()))
	}
	if f.hidden {
		t.cannotJudge(f, UnexpandedTemplateVar)
	} else if left := unexpanded(f.text.Template, f.text.Command); len(left) > 0 {
		t.report(UnexpandedTemplateVar, f.mark, fmt.Sprintf("%s still holds %s of its template, in %s", commandOf(f), quote(strings.Join(left, " ")), f.subject()))
	}
}

// variable takes {{name}} and ${name} whole: the first may be an escape that
// leaves {name} on purpose, and the second is for the shell to expand.
var variable = regexp.MustCompile(`\$?(\{\{[\pL_][\pL\pN_.-]*\}\}|\{[\pL_][\pL\pN_.-]*\})`)

// unexpanded returns, once each, the template's variables that are still in the command.
func unexpanded(template, command string) (left []string) {
	if template == "" {
		return nil
	}
	inCommand := map[string]bool{}
	for _, name := range variable.FindAllString(command, -1) {
		inCommand[name] = true
	}
	for _, name := range variable.FindAllString(template, -1) {
		if inCommand[name] && name[0] != '$' {
			left = append(left, name)
			delete(inCommand, name)
		}
	}
	return left
}

func (c *call) String() string {
	return fmt.Sprintf("call %d of %s", c.seq, quoteOr(c.tool, "a tool"))
}

func commandOf(f *fact) string {
	if f.text.Command == "" {
		return "a command"
	}
	return "the command " + quote(f.text.Command)
}

func reasonOf(f *fact) string {
	if f.text.Error == "" {
		return ""
	}
	return ": " + quote(f.text.Error)
}

func quoteOr(text, otherwise string) string {
	if text == "" {
		return otherwise
	}
	return quote(text)
}
