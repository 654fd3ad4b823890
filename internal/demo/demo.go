// Package demo shows the whole job on a ledger of its own.
package demo

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/docket-ledger/docket/engine/gate"
	"github.com/docket-ledger/docket/internal/importer"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/internal/report"
	"github.com/docket-ledger/docket/internal/timeline"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections"
	"github.com/docket-ledger/docket/verify"
)

//go:embed transcript.jsonl
var transcript []byte

// Demo is one showing.
type Demo struct {
	Out   io.Writer
	Width int
	// Child returns the command of another process that calls [Crash] with the folder.
	Child func(dir string) *exec.Cmd

	// Trust and Capsule are the evidence that Run made.
	Trust, Capsule []byte

	steps int
}

// Run tells the story. It fails if the product does not do what the story says.
func (d *Demo) Run(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "docket-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	l, err := ledger.Create(ledgerIn(dir), ledger.Setup{}, ledger.Options{})
	if err != nil {
		return err
	}
	if err := cmp.Or(d.record(ctx, l, dir), l.Close()); err != nil {
		return err
	}
	if err := d.govern(ctx, dir); err != nil {
		return err
	}
	d.step("Verify the capsule offline, with nothing but the trust file")
	if err := d.expect(d.Capsule, verify.Verified); err != nil {
		return err
	}
	d.step("Alter one byte, so that the approved call names another ticket, and verify again")
	altered := bytes.Replace(d.Capsule, []byte(`"close_ticket","arguments":{"ticket":"T-1"`), []byte(`"close_ticket","arguments":{"ticket":"T-2"`), 1)
	return d.expect(altered, verify.Tampered)
}

// Save writes the evidence to two files of one folder.
func (d *Demo) Save(trust, capsule string) error {
	if err := os.MkdirAll(filepath.Dir(trust), 0o777); err != nil {
		return err
	}
	return errors.Join(output.SaveFileAs(output.Public, trust, d.Trust), output.SaveFile(capsule, d.Capsule))
}

func (d *Demo) step(title string) {
	if d.steps++; d.steps > 1 {
		fmt.Fprintln(d.Out)
	}
	fmt.Fprintf(d.Out, "%d. %s\n", d.steps, title)
}

func (d *Demo) say(text string) {
	for line := range strings.Lines(text) {
		fmt.Fprintln(d.Out, "   "+strings.TrimSuffix(line, "\n"))
	}
}

func (d *Demo) record(ctx context.Context, l *ledger.Ledger, dir string) error {
	d.step("Import a transcript of two made-up conversations")
	im := importer.Importer{Ledger: l, SpoolDir: dir, Strict: true}
	if err := im.Import(ctx, "support.jsonl", bytes.NewReader(transcript)); err != nil {
		return err
	}
	d.say(im.Summary.String())
	run, err := l.RunNamed("refund")
	if err != nil {
		return err
	}
	if err := d.show(l, run, 0); err != nil {
		return err
	}
	d.step("Replay it up to the moment of the refund")
	state, err := projections.Replay(projections.Until(4, l.Events(run, ledger.Read{})))
	if err != nil {
		return err
	}
	d.say(timeline.State(state))
	return nil
}

func (d *Demo) show(l *ledger.Ledger, run, from uint64) error {
	page := timeline.Timeline{Out: d.Out, Width: d.Width}
	for e, err := range l.Events(run, ledger.Read{From: from}) {
		if err == nil {
			err = page.Write(e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *Demo) expect(capsule []byte, want verify.Verdict) error {
	trust, err := verify.ParseTrust(bytes.NewReader(d.Trust))
	if err != nil {
		return err
	}
	outcome := report.New(verify.Evidence(bytes.NewReader(capsule), trust, verify.Options{Judge: gate.NewJudge(), RequireConduct: verify.Lawful}))
	if d.say(outcome.Text()); outcome.Verdict != want {
		return fmt.Errorf("the verdict is %s, and should be %s", outcome.Verdict, want)
	}
	return nil
}
