package importer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"regexp"
)

// foreignError says why a file of a folder is skipped.
type foreignError struct{ name, why string }

const noTranscript = "it is not a transcript"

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
		if _, foreign := errors.AsType[foreignError](err); foreign {
			im.Summary.SkippedFiles++
			im.warn("%v", err)
			return nil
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
	transcriptMark = regexp.MustCompile(`"role"\s*:\s*"(user|assistant|system)"|"(resourceSpans|batches|spanID|span_id|spanId|parentUuid)"\s*:|"ATIF-v|"session_meta"`)
)

// resemblesTranscript tells a damaged transcript, which must not be passed over, from another file.
func resemblesTranscript(text io.ReaderAt) bool {
	start := make([]byte, 64<<10)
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
