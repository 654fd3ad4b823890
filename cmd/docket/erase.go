package main

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/ledger"
)

type erasedRow struct {
	Run       uint64          `json:"run"`
	Payloads  uint64          `json:"payloads"`
	Erasures  []event.Erasure `json:"erasures"`
	Open      bool            `json:"open"`
	DryRun    bool            `json:"dry_run"`
	Kept      string          `json:"kept,omitempty"`
	Continues uint64          `json:"continues,omitempty"`
}

func (a *app) eraseCommand() *cobra.Command {
	var erasure ledger.Erasure
	command := a.command("erase RUN [SEQ...] | --subject TAG --reason TEXT", "Destroy payloads for good, and keep every proof", 0, -1, func(args []string) error {
		switch {
		case (len(args) == 0) == (len(erasure.Subjects) == 0):
			return usage("name a run, or give --subject")
		case slices.Contains(erasure.Subjects, ""):
			return usage("--subject is empty")
		case erasure.Partial && len(args) > 0:
			return usage("--partial goes with --subject")
		case strings.TrimSpace(erasure.Reason) == "" && !erasure.DryRun:
			return usage("say why with --reason; it stays in the ledger for good, so name no person in it")
		}
		for _, arg := range args[min(1, len(args)):] {
			seq, err := parseSeq(arg)
			if err != nil {
				return err
			}
			erasure.Seqs = append(erasure.Seqs, seq)
		}
		open := a.writing
		if erasure.DryRun {
			open = a.reading
		}
		var used *ledger.Ledger
		err := open(func(l *ledger.Ledger) (err error) {
			if used = l; len(args) > 0 {
				if erasure.Run, err = findTarget(l, args[0]); err != nil {
					return err
				}
			}
			return a.erase(l, erasure)
		})
		if used == nil || !errors.Is(err, ledger.ErrNotFound) {
			return err
		}
		// An erasure takes the name and the tags along, so this is what its repeat finds.
		if unfinished := used.Status().Unfinished; unfinished != nil {
			return unfinished
		}
		return hinted{err, "docket runs lists the ids and names; an erased run has no name or tag, and no erasure is unfinished"}
	})
	command.Long = `Destroy the payloads of a run, of some of its events, or of every run with a subject tag.

A whole run takes its continuations along. The erasure is recorded in run 0, with
your user name and the reason. Envelopes stay, so the run still replays and
verifies. A run's name and tags go with its event 0. Capsules that were handed
out and older backups are beyond its reach.`
	flags := command.Flags()
	flags.StringVar(&erasure.Reason, "reason", "", "why, as `TEXT` that is kept for good")
	flags.StringArrayVar(&erasure.Subjects, "subject", nil, "erase every run that has this `TAG`; may be repeated")
	flags.BoolVar(&erasure.Partial, "partial", false, "pass over the subject's runs that are held or retained, instead of erasing none")
	flags.BoolVar(&erasure.DryRun, "dry-run", false, "only say what would be erased")
	return command
}

func parseSeq(text string) (uint64, error) {
	seq, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		return 0, usage("SEQ is an event's number, as docket show lists it, not %q", text)
	}
	return seq, nil
}

func (a *app) erase(l *ledger.Ledger, erasure ledger.Erasure) error {
	if len(erasure.Seqs) > 0 {
		if err := warnOfCorrection(l, erasure.Run); err != nil {
			return err
		}
	}
	bar := newProgress()
	bar.set("erasing")
	results, err := l.Erase(a.ctx, erasure)
	if bar.stop(); errors.Is(err, ledger.ErrUnfinished) {
		return err
	}
	var kept error
	reached := map[uint64]bool{}
	for _, r := range results {
		row := erasedRow{r.Run, r.Payloads, append([]event.Erasure{}, r.Spans...), r.Open, erasure.DryRun, messageOf(r.Kept), r.Continues}
		if err := cmp.Or(a.result(row, describeErased(r, erasure.DryRun)), a.out.Flush()); err != nil {
			return err
		}
		if kept = cmp.Or(kept, r.Kept); r.Open && r.Kept == nil {
			warn("run %d is still open, and what it records later is not erased", r.Run)
		}
		if reached[r.Run] = true; r.Continues != 0 && !reached[r.Continues] && r.Kept == nil {
			warn("run %d continues run %d, which this erasure does not reach", r.Run, r.Continues)
		}
	}
	if err == nil && kept != nil {
		return fmt.Errorf("not all of the subject is erased: %w", kept)
	}
	return err
}

func describeErased(r ledger.Erased, dryRun bool) string {
	switch {
	case r.Kept != nil:
		return fmt.Sprintf("Kept: %v\n", r.Kept)
	case len(r.Spans) == 0:
		return fmt.Sprintf("Nothing more to erase in run %d\n", r.Run)
	}
	verb, noun := "Erased", "event"
	if dryRun {
		verb = "Would erase"
	}
	var spans []string
	for i, span := range r.Spans {
		if spans = append(spans, fmt.Sprint(span.FirstSeq)); span.LastSeq > span.FirstSeq {
			spans[i] += fmt.Sprint(" to ", span.LastSeq)
		}
		if i > 0 || span.LastSeq > span.FirstSeq {
			noun = "events"
		}
	}
	run := fmt.Sprint(r.Run)
	if r.Continues != 0 {
		run += fmt.Sprint(", which continues run ", r.Continues)
	}
	return fmt.Sprintf("%s %s of run %s: %s %s\n", verb, output.Count(r.Payloads, "payload"), run, noun, strings.Join(spans, ", "))
}
