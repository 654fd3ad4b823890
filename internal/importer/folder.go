package importer

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"regexp"

	"github.com/docket-ledger/docket/internal/rawjson"
)

// foreignError says why a file of a folder is skipped.
type foreignError struct{ name, why string }

const (
	noTranscript  = "it is not a transcript"
	unknownFormat = "it looks like a transcript, and is of no known format"
)

func (e foreignError) Error() string { return e.name + " is skipped: " + e.why }

// ImportFolder records the transcripts in and below a folder, in the order of their names, and skips other
// files with a warning. It calls begin before each file and fail with each error, and goes on while the context does.
func (im *Importer) ImportFolder(ctx context.Context, root string, begin func(path string), fail func(error)) {
	own, _ := os.Stat(im.SpoolDir)
	found := false
	// With the separator, a root that is a link is followed.
	_ = filepath.WalkDir(root+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			if info, _ := os.Stat(path); entry.Name() == ".git" || os.SameFile(info, own) {
				return fs.SkipDir
			}
			return nil
		}
		if err == nil {
			begin(path)
			err = im.importFound(ctx, path)
		}
		skipped, foreign := errors.AsType[foreignError](err)
		if foreign && (skipped.why != unknownFormat || !im.Strict) {
			im.Summary.SkippedFiles++
			if skipped.why != unknownFormat {
				im.warn("%v", err)
				return nil
			}
			if err = im.admitSkipped(ctx, root, skipped); err == nil {
				return nil
			}
		}
		if found = true; err != nil {
			fail(err)
			return ctx.Err()
		}
		return nil
	})
	if !found {
		fail(fmt.Errorf("%s holds no transcript", root))
	}
}

// admitSkipped records a run that says that a file was not read, so that no audit passes over it. It keeps
// nothing of the file, which nobody has named and which may be anything.
func (im *Importer) admitSkipped(ctx context.Context, root string, skipped foreignError) error {
	within, err := filepath.Rel(root, skipped.name)
	if err != nil {
		return err
	}
	f := &file{name: skipped.name, source: rawjson.NewSource(nil, 0)}
	r := &recording{Importer: im, file: f, transcript: transcript{format: named("unknown"), unread: true}, number: 1}
	digest := rawjson.DigestBytes([]byte(filepath.ToSlash(within)))
	to := target{key: "skipped " + hex.EncodeToString(digest[:])}
	if to.run, err = r.runWith(to.key); err == nil && to.run == 0 {
		w := r.newWriter(ctx, to)
		err = w.seal(step{Draft: admission(rawjson.Value{}, "the file is skipped: "+skipped.why).Draft})
		to.run = w.run
	}
	if err == nil {
		im.Summary.Unread++
		im.warn("%v; run %d says so, and cannot be evaluated", skipped, to.run)
	}
	return err
}

func (im *Importer) importFound(ctx context.Context, path string) error {
	// Opening a pipe would wait for ever, and a link to a folder may lead in a circle.
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		return foreignError{path, "it is not a regular file"}
	}
	input, err := os.Open(path)
	if err != nil {
		return err
	}
	defer input.Close()
	return im.importFile(ctx, path, input, true)
}

var (
	startsAsJSON   = regexp.MustCompile(`^\s*[\[{]`)
	transcriptMark = regexp.MustCompile(`"(role|from|speaker)"\s*:\s*"(user|assistant|system|model|tool|human|gpt)"|"ATIF-v|"session_meta"|` +
		`"(resourceSpans|batches|spanID|span_id|spanId|parentUuid|part_kind|observation)"\s*:|` +
		`(?i:"((tool|function)[_-]?(call|use|result|response|name)s?|(tool_?)?call_?id|tool_use_id)")`)
	// packedName matches a transcript in a compression or an archive that is not read.
	packedName = regexp.MustCompile(`(?i)\.((jsonl?|ndjson)\.(xz|bz2|lz4|lzma|br|zip|7z)|eval)$`)
)

// resemblesTranscript tells a transcript that is damaged or of an unknown format, which must not be passed over, from another file.
func resemblesTranscript(text io.ReaderAt) bool {
	start := make([]byte, 256<<10)
	n, _ := text.ReadAt(start, 0)
	return startsAsJSON.Match(start[:n]) && transcriptMark.Match(start[:n])
}

// isProse reports whether a file is text with a few lines of JSON in it, such as a README with an example.
func isProse(top iter.Seq[item]) bool {
	balance, first := 0, true
	for it := range top {
		if it.IsValue() && first {
			return false
		}
		if first = false; it.IsObject() || it.IsArray() {
			balance++
		} else {
			balance--
		}
	}
	return balance < 0
}
