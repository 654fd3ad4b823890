// Package importer records transcripts as observed runs.
//
// A file is checked in full before any of it is recorded. A run is known by its
// parsed content, so importing a file again adds only what is missing.
// Any erasure in a run makes the ledger forget that content, which is then new again.
package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/internal/rawjson"
	"github.com/docket-ledger/docket/ledger"
)

// Summary counts what imports added.
type Summary struct {
	// Runs counts conversations. An unread record is kept in a run of its own, and counts as Skipped only.
	Runs        uint64 `json:"runs"`
	Events      uint64 `json:"events"`
	ToolCalls   uint64 `json:"tool_calls"`
	ToolResults uint64 `json:"tool_results"`
	// Skipped counts the parts that could not be read, and were kept as unparsed events.
	Skipped uint64 `json:"skipped"`
	// Known counts the conversations that the ledger already had.
	Known uint64 `json:"already_recorded"`
}

func (s Summary) String() string {
	text := fmt.Sprintf("Imported %s: %s, %s, %s", output.Count(s.Runs, "run"), output.Count(s.Events, "event"),
		output.Count(s.ToolCalls, "tool call"), output.Count(s.ToolResults, "result"))
	if s.Skipped > 0 {
		text += fmt.Sprintf("; %s skipped and kept unparsed", output.Number(s.Skipped))
	}
	if s.Known > 0 {
		text += fmt.Sprintf("; %s already recorded", output.Count(s.Known, "run"))
	}
	return text
}

// Importer records files in one ledger.
type Importer struct {
	Ledger *ledger.Ledger
	// SpoolDir holds a copy of the file being imported.
	SpoolDir string
	// Strict refuses a file with any part that cannot be read.
	Strict bool
	// Subjects are the tags of each new run, by which it can be erased.
	Subjects []string
	// Warn, if set, is told of each part that was kept unparsed.
	Warn func(warning string)
	// Progress, if set, is told how many bytes of the file are done.
	Progress func(done, total int64)

	Summary Summary
}

// file is one input, ready to be read any number of times.
type file struct {
	name   string
	source *rawjson.Source
}

func (f file) describe(p *problem) string {
	line, column := f.source.Place(p.offset)
	return fmt.Sprintf("%s: line %d, column %d: %s", f.name, line, column, p.text)
}

// Import records one file, which name stands for in messages and in the names of runs.
func (im *Importer) Import(ctx context.Context, name string, input io.Reader) error {
	spool, err := newSpool(ctx, input, im.SpoolDir)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	defer spool.discard()
	f := file{name: name, source: rawjson.NewSource(spool, spool.size)}
	all, refusal := im.survey(ctx, f)
	if err := cmp.Or(ctx.Err(), f.source.Err()); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if refusal != nil {
		return errors.New(f.describe(refusal))
	}
	number := 0
	for t := range all {
		number++
		if err := im.record(ctx, f, t, number); err != nil {
			return fmt.Errorf("%s: record %d: %w", name, number, err)
		}
		im.progress(f, t.stretch.End)
	}
	return f.source.Err()
}

func (im *Importer) progress(f file, done int64) {
	if im.Progress != nil {
		im.Progress(done, f.source.Whole().Size())
	}
}

// survey returns the file's transcripts, or the reason to record none of them.
func (im *Importer) survey(ctx context.Context, f file) (iter.Seq[transcript], *problem) {
	im.progress(f, 0)
	top, broken := topLevel(f.source.Whole())
	if broken != nil {
		return nil, &problem{broken.offset, broken.text + "; a transcript is JSON or JSON Lines"}
	}
	all := transcripts(f.source.Whole(), top)
	var first *problem
	recognised := false
	for t := range all {
		recognised = recognised || !t.unread
		for key, value := range t.fields() {
			if key.Size()+value.Size()+int64(len("{:}")) > event.MaxPayloadSize {
				return nil, tooLarge(value)
			}
		}
		for it := range t.items {
			switch {
			case ctx.Err() != nil:
				return nil, nil
			case it.problem != nil && im.Strict:
				return nil, it.problem
			case it.Size() > event.MaxPayloadSize && it.problem != nil:
				return nil, &problem{it.problem.offset, it.problem.text + "; nor can it be kept unparsed, past the payload limit of 64 MiB"}
			case it.Size() > event.MaxPayloadSize:
				return nil, tooLarge(it.Value)
			}
			first = cmp.Or(first, it.problem)
		}
	}
	if !recognised {
		return nil, cmp.Or(first, &problem{0, "the file is empty; " + expectedRecord})
	}
	return all, nil
}

func tooLarge(v rawjson.Value) *problem {
	return &problem{v.Start, fmt.Sprintf("this value has %d bytes, past the payload limit of 64 MiB", v.Size())}
}
