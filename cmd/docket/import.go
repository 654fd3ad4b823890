package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/importer"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/ledger"
)

// maxWarnings keeps a file of junk from burying the summary.
const maxWarnings = 20

// importMemory makes the collector work harder before large messages take an import past 256 MiB.
const importMemory = 160 << 20

func (a *app) importCommand() *cobra.Command {
	var strict bool
	var subjects, attributes []string
	command := a.command("import FILE...", "Record transcripts and traces as runs", 1, -1, func(paths []string) error {
		for _, subject := range subjects {
			if err := event.CheckName(subject); err != nil {
				return usage("--subject: %w", err)
			}
		}
		if os.Getenv("GOMEMLIMIT") == "" {
			debug.SetMemoryLimit(importMemory)
		}
		return a.writing(func(l *ledger.Ledger) error {
			im := &importer.Importer{Ledger: l, SpoolDir: a.dir, Strict: strict, Subjects: subjects, SubjectAttributes: attributes}
			return a.importAll(im, paths)
		})
	})
	command.Long = `Record transcripts and traces as sealed, observed runs. FILE may be a folder, or - for stdin.

The format is detected: OpenAI chat and Responses, Anthropic, Gemini, Bedrock,
the Vercel AI SDK, LangChain, Pydantic AI, Claude Code, Codex, Gemini CLI, ATIF,
OTLP in JSON or protobuf, Jaeger's JSON, the span dumps of OpenTelemetry's SDKs,
or JSON Lines with "run", "type" and "time". A file may be UTF-16, and packed
with gzip or zstd. What the ledger already has is not added again, and a
transcript that has grown goes on in a linked run. Whatever looks like a call
and is not read is warned of, and its run never passes an audit as clean.`
	command.Flags().BoolVar(&strict, "strict", false, "refuse a file with a part that cannot be read, instead of keeping that part unparsed")
	command.Flags().StringArrayVar(&subjects, "subject", nil, "give each new run this `TAG`, by which docket erase finds it; may be repeated")
	subjectAttributeFlag(command, &attributes)
	return command
}

func subjectAttributeFlag(command *cobra.Command, attributes *[]string) {
	command.Flags().StringArrayVar(attributes, "subject-attribute", nil,
		"tag a trace's runs with the values of the attribute `KEY`, as with those of docket.subject; may be repeated")
}

func (a *app) importAll(im *importer.Importer, paths []string) error {
	var failed error
	bar, warnings := newProgress(), 0
	im.Warn = func(warning string) {
		if warnings++; warnings <= maxWarnings {
			bar.clear()
			warn("%s", warning)
		}
	}
	begin := func(path string) {
		im.Progress = func(done, total int64) {
			bar.set(fmt.Sprintf("%d%%, %s: %s", 100*done/max(total, 1), output.Count(im.Summary.Runs, "run"), path))
		}
		bar.set("reading " + path)
	}
	fail := func(err error) {
		bar.clear()
		a.report(err)
		failed = errReported
	}
	for _, path := range paths {
		if info, err := os.Stat(path); path != "-" && err == nil && info.IsDir() {
			im.ImportFolder(a.ctx, path, begin, fail)
		} else {
			begin(path)
			if err := a.importFile(im, path); err != nil {
				fail(err)
			}
		}
		if a.ctx.Err() != nil {
			break
		}
	}
	bar.stop()
	if warnings > maxWarnings {
		warn("%s not shown", output.Count(warnings-maxWarnings, "more warning"))
	}
	if failed != nil && im.Summary == (importer.Summary{SkippedFiles: im.Summary.SkippedFiles}) {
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
	return im.Import(a.ctx, path, file)
}
