// Package importer records transcripts and traces as observed runs.
//
// A file is checked in full before any of it is recorded. A run is known by its
// parsed content, so importing a file again adds only what is missing, and a transcript that has grown goes on
// in a linked run. Any erasure in a run makes the ledger forget that content, which is then new again.
package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/docket-ledger/docket/internal/importer/otlp/protobuf"
	"github.com/docket-ledger/docket/internal/importer/spill"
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
	// Unread counts the places that may hold a call or a result which was not read.
	Unread uint64 `json:"unread,omitempty"`
	// Known counts the conversations that the ledger already had.
	Known uint64 `json:"already_recorded"`
	// Continued counts, among the Runs, those that hold the rest of a transcript that has grown.
	Continued uint64 `json:"continued,omitempty"`
	// Corrected counts, among the Runs, those that hold anew a transcript which an earlier version misread.
	Corrected uint64 `json:"corrected,omitempty"`
	// SkippedFiles counts the files of folders that were not read. One that looks like a transcript is Unread too.
	SkippedFiles uint64 `json:"skipped_files,omitempty"`
}

func (s Summary) String() string {
	text := fmt.Sprintf("Imported %s: %s, %s, %s", output.Count(s.Runs, "run"), output.Count(s.Events, "event"),
		output.Count(s.ToolCalls, "tool call"), output.Count(s.ToolResults, "result"))
	if s.Skipped > 0 {
		text += fmt.Sprintf("; %s skipped and kept unparsed", output.Number(s.Skipped))
	}
	if s.Unread > 0 {
		text += fmt.Sprintf("; %s not read", output.Count(s.Unread, "part"))
	}
	if s.Continued > 0 {
		text += fmt.Sprintf("; %s continued", output.Count(s.Continued, "earlier run"))
	}
	if s.Corrected > 0 {
		text += fmt.Sprintf("; %s corrected", output.Count(s.Corrected, "earlier run"))
	}
	if s.SkippedFiles > 0 {
		text += fmt.Sprintf("; %s skipped", output.Count(s.SkippedFiles, "other file"))
	}
	if s.Known > 0 {
		text += fmt.Sprintf("; %s already recorded", output.Count(s.Known, "run"))
	}
	return text
}

// Importer records files in one ledger.
type Importer struct {
	Ledger *ledger.Ledger
	// SpoolDir holds a copy of the file being imported, and what else does not fit in memory. It is on the ledger's
	// disk, and leaves that its free-space floor.
	SpoolDir string
	// Strict refuses a file with any part that cannot be read.
	Strict bool
	// Subjects are the tags of each new run, by which it can be erased.
	Subjects []string
	// SubjectAttributes are the attributes whose values tag a trace's runs, beside docket.subject.
	SubjectAttributes []string
	// Warn, if set, is told of each part that was kept unparsed, and each file that was skipped.
	Warn func(warning string)
	// Progress, if set, is told how many bytes of the file are done.
	Progress func(done, total int64)

	Summary Summary

	openings openings
	// correctionOf knows the corrections that the ledger had when it was first asked, and corrected those made since.
	correctionOf func(run uint64) (uint64, error)
	corrected    map[uint64]bool
}

// file is one input, ready to be read any number of times.
type file struct {
	name   string
	source *rawjson.Source
	dir    spill.Dir
	// protobuf says that the source is the JSON that was made of it.
	protobuf bool
	// done is about how many of its bytes have been dealt with.
	done int64
	// spilled is what is kept on disk about it.
	spilled []spilled
}

type spilled interface {
	Err() error
	Discard()
}

func (f *file) newTable() *spill.Table {
	table := spill.NewTable(f.dir)
	f.spilled = append(f.spilled, table)
	return table
}

// discardFrom frees all but the first count things that were spilled.
func (f *file) discardFrom(count int) {
	for _, s := range f.spilled[count:] {
		s.Discard()
	}
	f.spilled = f.spilled[:count]
}

// err returns a failed read, after which a transcript looks shorter than it is.
func (f *file) err() error {
	err := f.source.Err()
	for _, s := range f.spilled {
		err = cmp.Or(err, s.Err())
	}
	return err
}

func (f *file) describe(p *problem) string {
	if f.protobuf {
		return f.name + ": " + p.text
	}
	line, column := f.source.Place(p.offset)
	return fmt.Sprintf("%s: line %d, column %d: %s", f.name, line, column, p.text)
}

// Import records one file, which name stands for in messages and in the names of runs.
func (im *Importer) Import(ctx context.Context, name string, input io.Reader) error {
	return im.importFile(ctx, name, input, false)
}

// importFile returns a [foreignError] for a file that nobody named, if it does not seem meant as a transcript.
func (im *Importer) importFile(ctx context.Context, name string, input io.Reader, found bool) error {
	dir := spill.Dir{Path: im.SpoolDir, CheckSpace: im.Ledger.CheckSpace}
	private, err := spill.NewFile(dir)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	defer private.Discard()
	size, isProtobuf, err := spool(ctx, private, input)
	switch {
	case found && errors.Is(err, protobuf.ErrForeign):
		return foreignError{name, err.Error()}
	case found && errors.Is(err, errOddUTF16) && !resemblesTranscript(private):
		return foreignError{name, noTranscript}
	case err != nil:
		return fmt.Errorf("%s: %w", name, err)
	}
	f := &file{name: name, source: rawjson.NewSource(private, size), dir: dir, protobuf: isProtobuf}
	defer f.discardFrom(0)
	im.progress(f, 0)
	all, err := im.survey(ctx, f, found)
	if failure := cmp.Or(ctx.Err(), f.err()); failure != nil {
		return fmt.Errorf("%s: %w", name, failure)
	}
	switch refusal, refused := errors.AsType[*problem](err); {
	case found && (errors.Is(err, errNothing) && resemblesTranscript(private) || err != nil && packedName.MatchString(name)):
		return foreignError{name, unknownFormat}
	case found && (errors.Is(err, errNothing) || errors.Is(err, errBroken) && !resemblesTranscript(private)):
		return foreignError{name, noTranscript}
	case refused:
		return errors.New(f.describe(refusal))
	case err != nil:
		return fmt.Errorf("%s: %w", name, err)
	}
	return im.recordAll(ctx, f, all)
}

func (im *Importer) recordAll(ctx context.Context, f *file, all iter.Seq[transcript]) error {
	number := 0
	for t := range all {
		number++
		r := &recording{Importer: im, file: f, transcript: t, number: number}
		record := r.recordSequence
		if t.trace != nil {
			record = r.recordTrace
		}
		if err := record(ctx); err != nil {
			return fmt.Errorf("%s: record %d: %w", f.name, number, err)
		}
		f.done += r.size
		im.progress(f, f.done)
	}
	if err := cmp.Or(ctx.Err(), f.err()); err != nil {
		return fmt.Errorf("%s: %w", f.name, err)
	}
	return nil
}

func (im *Importer) progress(f *file, done int64) {
	if im.Progress != nil {
		im.Progress(done, f.source.Whole().Size())
	}
}

func (im *Importer) warn(format string, args ...any) {
	if im.Warn != nil {
		im.Warn(fmt.Sprintf(format, args...))
	}
}
