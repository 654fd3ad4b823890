package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/ledger"
)

type exportFlags struct {
	path, from, tiles string
	since, until      bound
	selection         ledger.Selection
}

func (a *app) exportCommand() *cobra.Command {
	f := exportFlags{until: bound{isEnd: true}}
	var command *cobra.Command
	command = a.command("export RUN... | --all | --since WHEN --until WHEN -o FILE", "Write a capsule that proves whole runs", 0, -1, func(refs []string) error {
		if command.Flag("tiles").Changed {
			return a.exportTiles(f, refs)
		}
		if err := f.check(refs); err != nil {
			return err
		}
		if command.Flag("from").Changed {
			var err error
			if f.selection.From, err = output.ReadSmallFile(f.from); err != nil {
				return err
			}
		}
		return a.proving(func(l *ledger.Ledger) error { return a.export(l, refs, f) })
	})
	command.Long = `Write a capsule that proves whole runs: the named ones, all, or a period.

WHEN is a date in UTC (2026-03-31), a time (2026-03-31T09:00:00+02:00) or a log
index, and both ends are included. A period holds every run that was open at any
point of it, whole. The capsule proves that no run with an event at the period's
indexes is missing, and shows the ledger's times of its first and last event.

docket export --tiles FOLDER writes no capsule. It brings FOLDER up to the whole log as
C2SP tlog-tiles: leaves only, which are safe to publish.`
	outputFlag(command, &f.path)
	a.offlineFlag(command)
	flags := command.Flags()
	flags.StringVar(&f.tiles, "tiles", "", "write the log's leaves to this `FOLDER` as C2SP tlog-tiles, adding to what it has")
	flags.BoolVar(&f.selection.All, "all", false, "export every run, and prove that none is missing")
	flags.BoolVar(&f.selection.Salvage, "salvage", false, "export every run that a damaged store can still prove")
	flags.Var(&f.since, "since", "export the period from `WHEN` on")
	flags.Var(&f.until, "until", "export the period up to `WHEN`")
	flags.BoolVar(&f.selection.Withhold, "withhold", false, "leave the payloads out")
	flags.BoolVar(&f.selection.Notes, "notes", false, "also disclose who made each hold, erasure, retention period and settlement, and why")
	flags.BoolVar(&f.selection.Compact, "compact", false, "leave other runs' leaves out; a second version of a run can then not be excluded")
	flags.StringVar(&f.from, "from", "", "prove that the log extends this earlier `CHECKPOINT`")
	return command
}

func (f *exportFlags) check(refs []string) error {
	interval := f.since.text != "" || f.until.text != ""
	switch {
	case f.path == "":
		return errNoOutput
	case f.selection.Salvage && (len(refs) > 0 || f.selection.All || interval):
		return usage("--salvage selects the runs by itself")
	case !f.selection.Salvage && (len(refs) > 0) == (f.selection.All || interval):
		return usage("name some runs, or give --all, or --since and --until")
	case f.selection.Compact && len(refs) == 0 && !f.selection.Salvage:
		return usage("--compact takes named runs, because it cannot prove that no run is missing")
	case f.selection.Notes && f.selection.Withhold:
		return usage("--notes discloses payloads, and --withhold leaves all of them out")
	case f.since.isIndex && !f.until.time.IsZero() || f.until.isIndex && !f.since.time.IsZero():
		return usage("--since and --until must both be times or both be indexes")
	case isStdout(f.path) && isTerminal(os.Stdout):
		return usage("a capsule is binary, and stdout is a terminal")
	}
	f.selection.All = f.selection.All && !interval
	return nil
}

func (a *app) export(l *ledger.Ledger, refs []string, f exportFlags) (err error) {
	selection := f.selection
	switch {
	case len(refs) > 0:
		selection.Runs, err = findRuns(l, refs)
	case f.until.isIndex:
		selection.Begin, selection.End = f.since.index, f.until.index
	case f.since.isIndex:
		selection.Begin, selection.End = f.since.index, math.MaxUint64
	case !selection.All && !selection.Salvage:
		selection.Begin, selection.End, err = l.Interval(f.since.time, f.until.time)
	}
	if err != nil {
		return err
	}
	var exported ledger.Exported
	bar := newProgress()
	bar.set("exporting")
	mode := output.Private
	if selection.Withhold {
		mode = output.Public
	}
	err = a.saveAs(mode, f.path, func(w io.Writer) (err error) {
		exported, err = l.Export(a.ctx, w, selection)
		return err
	})
	if bar.stop(); errors.Is(err, ledger.ErrCorrupt) && !selection.Salvage {
		return hinted{err, "docket export --salvage writes every run that can still be proved, and docket check says where the damage is"}
	} else if err != nil {
		return err
	}
	fields := map[string]any{"runs": exported.Runs, "events": exported.Events, "size": exported.Size}
	if selection.Salvage {
		fields["runs_left_out"], fields["lost_events"], fields["lost_payloads"] = exported.LeftOut, exported.LostEvents, exported.LostPayloads
	}
	if exported.LeftOut+exported.LostEvents+exported.LostPayloads > 0 {
		warn("the capsule lacks %s and %s, and leaves out %s besides any whose opening is lost",
			output.Count(exported.LostEvents, "lost event"), output.Count(exported.LostPayloads, "lost payload"), output.Count(exported.LeftOut, "run"))
	}
	return a.saved(f.path, fields, output.Count(exported.Runs, "run")+" with "+output.Count(exported.Events, "event"))
}

func (a *app) exportTiles(f exportFlags, refs []string) error {
	s := f.selection
	if f.tiles == "" || len(refs) > 0 || s.Withhold || s.Notes || s.Compact || s.Salvage || f.path+f.from+f.since.text+f.until.text != "" {
		return usage("--tiles takes a folder, and none of the choices for a capsule")
	}
	return a.proving(func(l *ledger.Ledger) error {
		published, err := l.ExportTiles(a.ctx, f.tiles)
		if err != nil {
			return err
		}
		fields := map[string]any{"folder": f.tiles, "size": published.Size, "added": published.Added, "files": published.Files}
		return a.result(fields, fmt.Sprintf("Added %s to the tiles in %s, which now cover %s\n",
			output.Count(published.Added, "event"), output.Line(f.tiles), output.Number(published.Size)))
	})
}

// bound is the value of --since or --until. An end is kept as the first time or index after it.
type bound struct {
	isEnd, isIndex bool
	text           string
	time           time.Time
	index          uint64
}

func (b *bound) String() string { return b.text }
func (b *bound) Type() string   { return "WHEN" }

func (b *bound) Set(text string) error {
	*b = bound{isEnd: b.isEnd, text: text}
	var span time.Duration
	if index, err := strconv.ParseUint(text, 10, 63); err == nil {
		b.isIndex, b.index = true, index
	} else if b.time, err = time.Parse(time.DateOnly, text); err == nil {
		span = 24 * time.Hour
	} else if b.time, err = time.Parse(time.RFC3339, text); err != nil {
		return usage("expected a date such as 2026-03-31, a time such as 2026-03-31T09:00:00Z, or a log index")
	} else if span = time.Microsecond; b.time.Nanosecond() == 0 {
		span = time.Second
	}
	if b.isEnd {
		b.index, b.time = b.index+1, b.time.Add(span)
	}
	return nil
}
