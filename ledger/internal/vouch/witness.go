package vouch

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"

	"github.com/docket-ledger/docket/merkle"
	"github.com/docket-ledger/docket/verify"
)

var errForked = refusal{errors.New("it has cosigned another history of this log")}

type witness struct {
	key      string
	verifier note.Verifier
	url      *url.URL
	// size is how much of the log the witness is believed to have seen. It says so if that is wrong.
	size uint64
}

func (w *witness) String() string { return "the witness " + w.verifier.Name() }

// ask returns the witness's signature line for the sheet's checkpoint.
func (w *witness) ask(ctx context.Context, s *sheet) ([]byte, error) {
	const tries = 3
	for range tries {
		var path []merkle.Hash
		if w.size > 0 && w.size < s.Size {
			var err error
			if path, err = s.tree.ProveConsistency(w.size); err != nil {
				return nil, err
			}
		}
		status, answer, err := post(ctx, w.url, "text/plain; charset=utf-8", verify.FormatAnchor(w.size, path, s.plain))
		switch {
		case err != nil:
			return nil, err
		case status == http.StatusOK:
			w.size = s.Size
			return w.pick(s, answer)
		case status != http.StatusConflict:
			return nil, explain(status)
		}
		if err := w.catchUp(answer, s.Size); err != nil {
			return nil, err
		}
	}
	return nil, errors.New("its view of the log keeps changing, so another ledger may be using this origin")
}

func (w *witness) catchUp(answer []byte, ours uint64) error {
	seen, err := strconv.ParseUint(strings.TrimSpace(string(answer)), 10, 63)
	switch {
	case err != nil || seen == w.size:
		// Before it had another status for this, the protocol gave this one to a second root of one size.
		return errForked
	case seen > ours:
		return refusal{fmt.Errorf("it has cosigned %d events of this log, and the ledger has only %d: the ledger was rolled back or forked", seen, ours)}
	}
	w.size = seen
	return nil
}

func explain(status int) error {
	switch status {
	case http.StatusUnprocessableEntity:
		return errForked
	case http.StatusNotFound:
		return refusal{errors.New("it does not know this log, or the url is wrong; docket key list shows the key to give it")}
	case http.StatusForbidden:
		return refusal{errors.New("it knows this log under another key; docket key list shows the key to give it")}
	}
	return unexpected(status)
}

// pick returns the line, among these, that is this witness's cosignature of the checkpoint.
func (w *witness) pick(s *sheet, lines []byte) ([]byte, error) {
	for line := range strings.Lines(string(lines)) {
		signed := []byte(s.Text() + "\n" + line)
		if _, err := note.Open(signed, note.VerifierList(w.verifier)); err != nil {
			continue
		}
		// An auditor reads more strictly, and one line that is unreadable would spoil the others' quorum.
		if _, _, err := verify.DetachAnnex(signed); err == nil {
			return []byte(line), nil
		}
	}
	return nil, refusal{errors.New("its answer has no cosignature under the configured key")}
}
