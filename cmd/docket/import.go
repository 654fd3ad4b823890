package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/importer"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/ledger"
)

// maxWarnings keeps a file of junk from burying the summary.
const maxWarnings = 20

func (a *app) importCommand() *cobra.Command {
	var strict bool
	var subjects []string
	command := a.command("import FILE...", "Record transcripts as runs", 1, -1, func(paths []string) error {
		for _, subject := range subjects {
			if err := event.CheckName(subject); err != nil {
				return usage("--subject: %w", err)
			}
		}
		return a.writing(func(l *ledger.Ledger) error {
			im := &importer.Importer{Ledger: l, SpoolDir: a.dir, Strict: strict, Subjects: subjects}
			return a.importAll(im, paths)
		})
	})
	command.Long = `Record OpenAI chat transcripts as sealed, observed runs. FILE may be - for stdin.

A file holds a list of messages, a request body, or an array or JSON Lines of
records with such a list under "messages" or "traj". It may be gzipped or UTF-16.
What the ledger already has is not added again.`
	command.Flags().BoolVar(&strict, "strict", false, "refuse a file with a part that cannot be read, instead of keeping that part unparsed")
	command.Flags().StringArrayVar(&subjects, "subject", nil, "give each new run this `TAG`, by which docket erase finds it; may be repeated")
	return command
}

func (a *app) importAll(im *importer.Importer, paths []string) error {
	var failed error
	bar := newProgress()
	im.Warn = func(warning string) {
		if im.Summary.Skipped <= maxWarnings {
			bar.clear()
			warn("%s", warning)
		}
	}
	for _, path := range paths {
		im.Progress = func(done, total int64) {
			bar.set(fmt.Sprintf("%d%%, %s: %s", 100*done/max(total, 1), output.Count(im.Summary.Runs, "run"), path))
		}
		bar.set("reading " + path)
		err := a.importFile(im, path)
		if bar.clear(); err != nil {
			a.report(err)
			failed = errReported
		}
		if a.ctx.Err() != nil {
			break
		}
	}
	bar.stop()
	if im.Summary.Skipped > maxWarnings {
		warn("%s more were kept unparsed", output.Number(im.Summary.Skipped-maxWarnings))
	}
	if failed != nil && im.Summary == (importer.Summary{}) {
		return failed
	}
	return cmp.Or(a.result(im.Summary, im.Summary.String()+"\n"), failed)
}

func (a *app) importFile(im *importer.Importer, path string) error {
	if path == "-" {
		// Through a pipe of our own, so that an interrupt ends the wait for input.
		r, w := io.Pipe()
		go func() {
			_, err := io.Copy(w, os.Stdin)
			w.CloseWithError(err)
		}()
		defer context.AfterFunc(a.ctx, func() { w.CloseWithError(a.ctx.Err()) })()
		return im.Import(a.ctx, "stdin", r)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return hinted{fmt.Errorf("%s is a folder", path), "name the files in it"}
	}
	return im.Import(a.ctx, path, file)
}
