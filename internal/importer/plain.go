package importer

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"strings"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/importer/spill"
	"github.com/docket-ledger/docket/internal/provider"
	"github.com/docket-ledger/docket/internal/rawjson"
)

const expectedPlain = `expected an object whose "run" is a name of up to 256 bytes without control characters`

// isPlainLine asks for a known type or a time, so that a log with one of them wrong is told what is wrong.
func isPlainLine(v rawjson.Value) bool {
	m := v.Pick("run", "type", "time")
	return m[0].Exists() && m[1].IsString() && (m[2].Exists() || (&plainFields{of: v}).body(m[1].ShortText()) != nil)
}

// plainRuns yields a transcript for each run that the lines name.
func plainRuns(ctx context.Context, f *file, lines iter.Seq[item]) (iter.Seq[transcript], error) {
	runs := newGrouping(f)
	for it := range lines {
		var run group
		if name := usableID(it.Get("run")); name != "" {
			run = groupNamed(name)
		}
		if err := runs.add(run, it); err != nil {
			return nil, err
		}
	}
	return runs.transcripts(ctx, expectedPlain, func(rows iter.Seq[spill.Row]) transcript {
		t := transcript{family: plainFamily, format: named("plain"), items: runs.items(rows), newReader: stateless(readPlainLine), fits: true}
		for first := range t.items {
			t.id = usableID(first.Get("run"))
			break
		}
		return t
	})
}

func readPlainLine(c *converter, v rawjson.Value) {
	m := v.Pick("type", "time")
	fields := &plainFields{of: v}
	if c.time = provider.ZonedTime(m[1]); c.time.IsZero() {
		fields.expect("time", "RFC 3339 with a zone and from 1970 on, such as 2026-01-31T09:00:00Z")
	}
	if !m[0].IsString() {
		fields.expect("type", "a string")
	}
	switch body := fields.body(m[0].ShortText()); {
	case fields.wrong != "":
		c.unparsed(v, fields.wrong)
	case body == nil:
		c.emit(event.SourceRecord{}, v.Bytes())
	case !json.Valid(v.Bytes()):
		// The audit could not read its step or target.
		c.unparsed(v, `expected strict JSON, with no NaN and with escapes such as \t for control characters`)
	default:
		c.emit(body, v.Bytes())
	}
}

// plainFields reads the fields of a line, and remembers the first that is wrong.
type plainFields struct {
	of    rawjson.Value
	wrong string
}

// body returns nil for a type that is not known.
func (f *plainFields) body(lineType string) event.Body {
	switch lineType {
	case "runner_started":
		return f.with(event.RunnerStarted{}, "runner")
	case "runner_stopped":
		return f.with(event.RunnerStopped{}, "runner")
	case "cycle_started":
		return event.CycleStarted{Cycle: f.number("cycle")}
	case "cycle_finished":
		return event.CycleFinished{Cycle: f.number("cycle")}
	case "step_started":
		return f.with(event.StepStarted{}, "step")
	case "step_finished":
		return f.with(event.StepFinished{}, "step")
	case "step_skipped":
		return f.with(event.StepSkipped{}, "step")
	case "heartbeat":
		return f.with(event.Heartbeat{OutputBytes: f.number("output_bytes")}, "step")
	case "command":
		return f.with(event.Command{ExitCode: f.exitCode()}, "step", "command")
	case "sandbox_denied":
		return f.with(event.SandboxDenied{}, "step", "resource")
	case "read_error":
		return f.with(event.ReadError{}, "error")
	case "incarnation":
		return event.Incarnation{Number: f.number("number")}
	case "process":
		return event.Process{PID: f.number("pid"), PPID: f.number("ppid"), Reused: f.flag("reused")}
	case "intent":
		return f.with(event.Intent{Kind: f.kind(), PID: f.number("pid"), Lasting: f.flag("lasting"), Literal: f.flag("literal")}, "target")
	case "system_action":
		return f.with(event.SystemAction{Kind: f.kind(), PID: f.number("pid"), Failed: f.flag("failed")}, "target")
	}
	return nil
}

func (f *plainFields) expect(name, what string) {
	if f.wrong != "" {
		return
	}
	found := "none"
	if v := f.of.Get(name); v.IsValue() {
		found = string(v.Slice(0, min(v.Size(), 60)).Bytes())
	}
	f.wrong = fmt.Sprintf("expected %q to be %s, found %s", name, what, found)
}

// with returns body, whose payload must have these texts.
func (f *plainFields) with(body event.Body, names ...string) event.Body {
	for _, name := range names {
		if v := f.of.Get(name); !v.Exists() || v.IsObject() || v.IsArray() {
			f.expect(name, "a string")
		}
	}
	return body
}

const wholeNumber = "a whole number below 2^53"

func (f *plainFields) number(name string) uint64 {
	n, ok := f.of.Get(name).Uint()
	if !ok || n > event.MaxInteger {
		f.expect(name, wholeNumber+" and not negative")
	}
	return n
}

func (f *plainFields) exitCode() *int64 {
	v := f.of.Get("exit_code")
	if !v.Exists() {
		return nil
	}
	digits, negative := strings.CutPrefix(v.Scalar(), "-")
	unsigned, _ := rawjson.Parse([]byte(digits))
	n, ok := unsigned.Uint()
	if !ok || n > event.MaxInteger {
		f.expect("exit_code", wholeNumber)
	}
	if negative {
		return new(-int64(n))
	}
	return new(int64(n))
}

func (f *plainFields) flag(name string) bool {
	v := f.of.Get(name)
	if v.Exists() && !v.IsTrue() && string(v.Bytes()) != "false" {
		f.expect(name, "true or false")
	}
	return v.IsTrue()
}

func (f *plainFields) kind() event.ActionKind {
	kind := event.ActionKind(f.of.Get("kind").ShortText())
	if !kind.Known() {
		f.expect("kind", "file_read, file_write, file_delete, file_rename, file_permission, network_connect or process_exec")
	}
	return kind
}
