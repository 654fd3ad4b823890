package main

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/docket-ledger/docket/engine"
	"github.com/docket-ledger/docket/internal/audit"
	"github.com/docket-ledger/docket/internal/importer"
	"github.com/docket-ledger/docket/internal/report"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/projections/findings"
	"github.com/docket-ledger/docket/verify"
)

// read audits what the arguments name: a capsule, files, or runs of the ledger.
func (c *auditing) read(args []string) error {
	if c.trust != "" {
		if len(args) != 1 {
			return usage("--trust takes one capsule")
		}
		return c.readCapsule(args[0])
	}
	paths, err := c.pathsAmong(args)
	switch {
	case err != nil:
		return err
	case len(paths) > 0 && len(paths) == len(args):
		return c.readFiles(paths)
	case len(paths) > 0:
		other := args[slices.IndexFunc(args, func(arg string) bool { return !slices.Contains(paths, arg) })]
		return usage("%s is a file, and %s is not; name either runs or files", paths[0], other)
	}
	open := c.reading
	if c.reports.Wanted() {
		open = c.proving
	}
	err = open(func(l *ledger.Ledger) error {
		return c.readLedger(l, args, func(audited *audit.Audit) { audited.OfLedger(c.dir) })
	})
	if errors.Is(err, ledger.ErrNoLedger) && len(args) > 0 {
		return hinted{fmt.Errorf("%s is no file, and %w", args[0], err), "name a transcript, or a ledger's folder with --dir"}
	}
	return err
}

// pathsAmong returns the arguments that name a file and no run.
func (c *auditing) pathsAmong(args []string) (paths []string, err error) {
	var doubtful []string
	for _, arg := range args {
		first, _, _ := strings.Cut(filepath.ToSlash(arg), "/")
		if arg == "-" || first == "." || first == ".." || filepath.IsAbs(arg) {
			paths = append(paths, arg)
		} else if _, err := os.Stat(arg); err == nil {
			paths, doubtful = append(paths, arg), append(doubtful, arg)
		}
	}
	if len(doubtful) == 0 {
		return paths, nil
	}
	err = c.withLedger(ledger.Options{ReadOnly: true}, func(l *ledger.Ledger) error {
		for _, arg := range doubtful {
			if _, err := findRun(l, arg); err == nil {
				warn("taking %s as a run; for the file, write ./%[1]s", arg)
				paths = slices.DeleteFunc(paths, func(path string) bool { return path == arg })
			}
		}
		return nil
	})
	if errors.Is(err, ledger.ErrNoLedger) {
		return paths, nil
	}
	return paths, err
}

// readFiles imports into a ledger that lasts for this command, so that files and runs get the same findings.
func (c *auditing) readFiles(paths []string) error {
	if i := slices.IndexFunc(paths, isCapsule); i >= 0 {
		return hinted{fmt.Errorf("%s is a capsule, and no key is trusted", paths[i]), "name the trust file with --trust"}
	}
	dir, err := os.MkdirTemp("", "docket-audit-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	l, err := ledger.Create(dir, ledger.Setup{}, ledger.Options{})
	if err != nil {
		return err
	}
	defer l.Close()
	im := &importer.Importer{Ledger: l, SpoolDir: dir}
	quiet := *c.app
	quiet.out = bufio.NewWriter(io.Discard)
	unread := quiet.importAll(im, paths)
	if unread != nil && (c.reports.Wanted() || c.ctx.Err() != nil) {
		// A report must not pass for one on all the files that it names.
		return unread
	}
	describe := func(audited *audit.Audit) { audited.OfFiles(paths, im.Summary.SkippedFiles) }
	if err := cmp.Or(c.readLedger(l, nil, describe), unread); err != nil || c.summary.Runs > 0 {
		return err
	}
	return errors.New("these files hold no run")
}

func isCapsule(path string) bool {
	// A pipe would lose what is read here.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start := make([]byte, 64)
	n, _ := io.ReadFull(file, start)
	return bytes.HasPrefix(start[:n], []byte("docket-capsule/"))
}

func (c *auditing) readLedger(l *ledger.Ledger, refs []string, describe func(*audit.Audit)) error {
	if c.reports.Wanted() {
		return c.proveLedger(l, refs, describe)
	}
	return c.eachRunOnce(l, refs, func(id uint64) error {
		run, err := audit.Judge(l.Events(id, ledger.Read{}), c.limits)
		if err != nil {
			return err
		}
		cutOff, err := engine.CutOffFindings(l, id)
		if err != nil {
			return err
		}
		run.Findings = append(run.Findings, cutOff...)
		return c.list(run)
	})
}

// proveLedger takes the runs through a capsule and the verifier, since a report holds verified values only.
func (c *auditing) proveLedger(l *ledger.Ledger, refs []string, describe func(*audit.Audit)) error {
	runs, err := findRuns(l, refs)
	if err != nil {
		return err
	}
	trustFile, err := l.TrustFile()
	if err != nil {
		return err
	}
	trust, err := verify.ParseTrust(strings.NewReader(trustFile))
	if err != nil {
		return err
	}
	var capsule bytes.Buffer
	// A report on some runs may go to someone who should not read the notes on others.
	_, err = l.Export(c.ctx, &capsule, ledger.Selection{Runs: runs, All: len(runs) == 0, Notes: len(runs) == 0})
	if errors.Is(err, ledger.ErrNotFound) && len(runs) == 0 {
		return errors.New("there is no run to report on")
	}
	if err != nil {
		return err
	}
	result, verdict := c.verify(&capsule, trust)
	// The evidence shows that such a write has no result, and only the folder that its driver is gone.
	cutOff := map[uint64][]findings.Finding{}
	proved := report.Authentic(result, verdict)
	for i := 0; proved != nil && i < len(proved.Runs); i++ {
		id := proved.Runs[i].ID
		if cutOff[id], err = engine.CutOffFindings(l, id); err != nil {
			return err
		}
	}
	return c.present(result, verdict, func(audited *audit.Audit) {
		for i, run := range audited.Runs {
			audited.Runs[i].Findings = slices.Concat(run.Findings, cutOff[run.ID])
		}
		describe(audited)
	})
}

func (c *auditing) verify(evidence io.Reader, trust *verify.Trust) (*verify.Result, error) {
	options, err := c.demands.Options()
	if err != nil {
		return nil, err
	}
	options.Keep = audit.KeepAll
	return verify.Evidence(evidence, trust, options)
}

func (c *auditing) readCapsule(path string) error {
	trustFile, err := os.Open(c.trust)
	if err != nil {
		return err
	}
	defer trustFile.Close()
	trust, err := verify.ParseTrust(trustFile)
	if err != nil {
		return err
	}
	capsule := os.Stdin
	if path != "-" {
		if capsule, err = os.Open(path); err != nil {
			return err
		}
		defer capsule.Close()
	}
	digest := sha256.New()
	result, verdict := c.verify(io.TeeReader(capsule, digest), trust)
	if proved := report.Authentic(result, verdict); proved != nil && proved.Kind != verify.KindCapsule {
		return hinted{fmt.Errorf("%s is a %s, and holds no run to audit", path, proved.Kind), "docket-verify checks it"}
	}
	return c.present(result, verdict, func(audited *audit.Audit) { audited.OfEvidence(path, digest) })
}
