package main

import (
	"cmp"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/internal/timeline"
	"github.com/docket-ledger/docket/ledger"
)

type eventRow struct {
	Seq           uint64             `json:"seq"`
	Index         uint64             `json:"index"`
	Type          string             `json:"type"`
	Time          time.Time          `json:"time"`
	SourceTime    time.Time          `json:"source_time,omitzero"`
	Attributes    event.Body         `json:"attributes"`
	Hash          event.Hash         `json:"hash"`
	PayloadState  event.PayloadState `json:"payload_state"`
	Payload       *string            `json:"payload,omitempty"`
	PayloadBase64 []byte             `json:"payload_base64,omitempty"`
}

func rowOf(e event.Event) eventRow {
	row := eventRow{
		Seq: e.Seq, Index: e.Index, Type: e.Body.Type(), Time: e.Time, SourceTime: e.SourceTime,
		Attributes: e.Body, Hash: e.Hash, PayloadState: e.Payload.State,
	}
	switch {
	case e.Payload.State != event.Present:
	case utf8.Valid(e.Payload.Bytes):
		row.Payload = new(string(e.Payload.Bytes))
	default:
		row.PayloadBase64 = e.Payload.Bytes
	}
	return row
}

func (a *app) showCommand() *cobra.Command {
	var full bool
	command := a.command("show RUN", "Show a run's timeline", 1, 1, func(args []string) error {
		return a.readingRun(args[0], func(l *ledger.Ledger, run uint64) error {
			if a.json {
				return a.eachEvent(l, run, func(e event.Event) error { return output.JSONLine(a.out, rowOf(e)) })
			}
			return a.showTimeline(l, run, full)
		})
	})
	command.Flags().BoolVar(&full, "full", false, "show long texts whole")
	return command
}

func (a *app) showTimeline(l *ledger.Ledger, run uint64, full bool) error {
	// A run that does not replay is the one that most needs to be seen.
	state, refusal := currentState(l, run)
	if refusal == nil {
		fmt.Fprintf(a.out, "%s\n%s\n\n", timeline.Title(state), timeline.Summary(state))
	}
	page := &timeline.Timeline{Out: a.out, Width: terminalWidth(), Full: full}
	if err := a.eachEvent(l, run, page.Write); err != nil {
		return err
	}
	if page.Shortened {
		fmt.Fprintln(a.out, "\nLong texts are shortened; --full shows them whole.")
	}
	return refusal
}

func (a *app) eachEvent(l *ledger.Ledger, run uint64, visit func(event.Event) error) error {
	for e, err := range l.Events(run, ledger.Read{}) {
		if err := cmp.Or(err, a.ctx.Err()); err != nil {
			return err
		}
		if err := visit(e); err != nil {
			return err
		}
	}
	return nil
}
