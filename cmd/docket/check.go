package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/ledger"
)

// maxRunsListed keeps a list of runs to a line or two. --json has them all.
const maxRunsListed = 20

type checkRow struct {
	OK          bool        `json:"ok"`
	Rebuilt     bool        `json:"rebuilt"`
	Events      uint64      `json:"events"`
	Signed      uint64      `json:"signed"`
	Runs        uint64      `json:"runs"`
	Checkpoints uint64      `json:"checkpoints"`
	Erased      uint64      `json:"erased"`
	Damage      []damageRow `json:"damage"`
	Touched     []uint64    `json:"runs_touched"`
	Guard       string      `json:"guard,omitempty"`
	Mirrored    uint64      `json:"mirrored,omitempty"`
	Mirror      string      `json:"mirror,omitempty"`
	Clock       string      `json:"clock,omitempty"`
	Unfinished  string      `json:"unfinished_erasure,omitempty"`
	Modules     string      `json:"modules,omitempty"`
}

type damageRow struct {
	Index   uint64 `json:"index"`
	Count   uint64 `json:"count"`
	Derived bool   `json:"derived"`
	Message string `json:"message"`
}

func (a *app) checkCommand() *cobra.Command {
	var rebuild bool
	command := a.command("check", "Derive every hash and index of the store again, and name any damage", 0, 0, func([]string) error {
		bar := newProgress()
		bar.set("checking")
		checked, err := a.check(rebuild)
		if bar.stop(); errors.Is(err, ledger.ErrCorrupt) {
			return hinted{err, wayOn}
		} else if err != nil {
			return err
		}
		return cmp.Or(a.result(checkRowOf(checked, rebuild), describeCheck(checked, rebuild)), checkError(checked))
	})
	command.Flags().BoolVar(&rebuild, "rebuild", false, "first make the tiles and indexes afresh from the log, which must itself be whole")
	command.Flags().BoolVar(&a.offline, "offline", false, "do not read the mirror")
	return command
}

func (a *app) check(rebuild bool) (ledger.Checked, error) {
	if rebuild {
		return patiently(a, func() (ledger.Checked, error) { return ledger.Rebuild(a.ctx, a.dir, ledger.Options{Origin: a.origin}) })
	}
	l, err := ledger.Open(a.dir, ledger.Options{ReadOnly: true, Shared: true, Origin: a.origin, Offline: a.offline})
	if err != nil {
		return ledger.Checked{}, err
	}
	checked, err := l.Check(a.ctx)
	return checked, cmp.Or(err, l.Close())
}

func checkError(c ledger.Checked) error {
	switch {
	case c.Clock != nil && errors.Is(c.Err(), c.Clock):
		return hinted{c.Clock, "if the clock is wrong, set it; otherwise wait, or go on in a new folder with docket init --succeeds OLD"}
	case len(c.Damage) == 0:
		return c.Err()
	case c.Damage[0].Derived:
		return hinted{c.Err(), "the log itself is whole; docket check --rebuild mends this"}
	}
	return hinted{c.Err(), wayOn}
}

func checkRowOf(c ledger.Checked, rebuilt bool) checkRow {
	row := checkRow{
		OK: c.Err() == nil, Rebuilt: rebuilt, Events: c.Events, Signed: c.Signed, Runs: c.Runs, Checkpoints: c.Checkpoints,
		Erased: c.Erased, Damage: []damageRow{}, Touched: append([]uint64{}, c.Touched...), Guard: messageOf(c.Guard),
		Mirrored: c.Mirrored, Mirror: messageOf(c.Mirror), Clock: messageOf(c.Clock), Unfinished: messageOf(c.Unfinished),
		Modules: messageOf(c.Modules),
	}
	for _, d := range c.Damage {
		row.Damage = append(row.Damage, damageRow{d.Index, d.Count, d.Derived, d.Err.Error()})
	}
	return row
}

func messageOf(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func describeCheck(c ledger.Checked, rebuilt bool) string {
	var text strings.Builder
	if rebuilt {
		text.WriteString("Rebuilt the tiles and indexes\n")
	}
	fmt.Fprintf(&text, "Checked %s in %s, with %s: ", output.Count(c.Events, "event"), output.Count(c.Runs, "run"), output.Count(c.Erased, "erased payload"))
	switch {
	case len(c.Damage) > 0:
		text.WriteString("DAMAGED\n")
	case c.Guard != nil:
		text.WriteString("no damage, but the store does not match its guard\n")
	case c.Mirror != nil:
		text.WriteString("no damage, but the mirror fails its check\n")
	case c.Unfinished != nil:
		text.WriteString("an erasure is UNFINISHED\n")
	case c.Clock != nil:
		text.WriteString("no damage, but the ledger's time is ahead of the clock\n")
	case c.Modules != nil:
		text.WriteString("the log is whole, but a module of the sandbox is DAMAGED\n")
	default:
		text.WriteString("no damage\n")
	}
	if c.Unfinished != nil && !errors.Is(c.Err(), ledger.ErrUnfinished) {
		text.WriteString("An erasure is UNFINISHED too\n")
	}
	if c.Mirror == nil && c.Mirrored > 0 {
		fmt.Fprintf(&text, "The mirror has %s of them, the same as the store\n", output.Number(c.Mirrored))
	}
	for _, d := range c.Damage {
		fmt.Fprintf(&text, "  %s: %s\n", placeOf(d), output.Line(strings.Replace(d.Err.Error(), ledger.ErrCorrupt.Error()+": ", "", 1)))
	}
	if len(c.Touched) > 0 {
		fmt.Fprintf(&text, "Runs touched: %s\n", listRuns(c.Touched))
	}
	if c.Signed < c.Events {
		fmt.Fprintf(&text, "No checkpoint vouches for the last %s\n", output.Count(c.Events-c.Signed, "event"))
	}
	return text.String()
}

func placeOf(d ledger.Damage) string {
	kind := "log"
	if d.Derived {
		kind = "derived data"
	}
	switch d.Count {
	case 0:
		return "store"
	case 1:
		return fmt.Sprintf("%s, index %d", kind, d.Index)
	}
	return fmt.Sprintf("%s, indexes %d to %d", kind, d.Index, d.Index+d.Count-1)
}

func listRuns(runs []uint64) string {
	text := strings.Trim(fmt.Sprint(runs[:min(len(runs), maxRunsListed)]), "[]")
	if len(runs) > maxRunsListed {
		text += fmt.Sprintf(" and %s more", output.Number(len(runs)-maxRunsListed))
	}
	return text
}
