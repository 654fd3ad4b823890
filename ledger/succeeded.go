package ledger

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger/internal/store"
)

// successorFile names the ledger that has taken over. It is in the old ledger's folder, and in its guard's so that
// it also binds a copy that is restored later.
const successorFile = "successor"

// retire stops the old ledger's runs. It comes before the successor's store appears, so no crash leaves both at work.
// The new ledger's own folders lose any mark, which can only be that of a ledger that has gone from there.
// It takes a nil predecessor.
func (p *predecessor) retire(files vfs.FS, successor string, own ...string) error {
	for _, folder := range own {
		if err := files.RemoveAll(filepath.Join(folder, successorFile)); err != nil {
			return err
		}
	}
	if p == nil {
		return nil
	}
	folders := slices.DeleteFunc(slices.Clone(p.folders), func(folder string) bool {
		return !exists(files, folder) || slices.ContainsFunc(own, func(o string) bool { return isSameFolder(o, folder) })
	})
	for _, folder := range folders {
		lock, err := lockFolder(files, folder)
		if err != nil {
			return fmt.Errorf("the old ledger must be stopped first: %w", err)
		}
		defer lock.Close()
	}
	for _, folder := range folders {
		if err := replaceFile(files, filepath.Join(folder, successorFile), []byte(successor+"\n")); err != nil {
			return fmt.Errorf("marking the old ledger as succeeded: %w", err)
		}
	}
	if p.Loss != event.LossClock && p.Loss != event.LossKey {
		return nil
	}
	// The store is sound, and a release that knows nothing of the mark would go on writing to it.
	return store.RaiseFormat(files, filepath.Join(p.folders[0], storeFolder))
}

func isSameFolder(a, b string) bool {
	return filepath.Clean(a) == filepath.Clean(b) || sameFolder(a, b)
}

// checkNotSucceeded refuses a second successor. Neither would know of the other's runs, and nothing would stop the first.
func (p *predecessor) checkNotSucceeded(files vfs.FS) error {
	succeeded, err := readSuccessor(files, p.folders...)
	if succeeded != nil {
		return fmt.Errorf("%w; if that has done nothing and is given up, remove the file, and otherwise succeed that one", succeeded)
	}
	return err
}

// loadSuccessor notes whether another ledger has taken over from this one.
func (l *local) loadSuccessor(files vfs.FS, folders ...string) (err error) {
	l.succeeded, err = readSuccessor(files, folders...)
	return err
}

// readSuccessor returns ErrFenced as its first result if a folder names a successor.
func readSuccessor(files vfs.FS, folders ...string) (succeeded, _ error) {
	for _, folder := range folders {
		path := filepath.Join(folder, successorFile)
		origin, err := readSmallFile(files, path)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return succeeded, fmt.Errorf("%w: %w", ErrRead, err)
		}
		succeeded = fmt.Errorf("%w: its successor is %.200q, as %s records", ErrFenced, strings.TrimSpace(string(origin)), path)
	}
	return succeeded, nil
}

// onlyEnds reports whether an append seals a run that was open, and starts no call. A succeeded ledger takes no other.
func onlyEnds(r *request) bool {
	var body event.Body
	for _, entry := range r.entries {
		e, _ := event.Decode(entry.Envelope)
		switch body = e.Body; body.(type) {
		case event.RunOpened, event.Dispatch, event.Poll:
			return false
		}
	}
	_, seals := body.(event.RunSealed)
	return seals
}
