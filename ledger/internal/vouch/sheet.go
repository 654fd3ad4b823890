package vouch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/docket-ledger/docket/merkle"
	"github.com/docket-ledger/docket/verify"
)

// grace is how long the others still get once enough have answered.
const grace = time.Second

// Signed is a checkpoint and its note.
type Signed struct {
	verify.Checkpoint
	Note []byte
}

// sheet is a checkpoint and what has been gathered for it.
type sheet struct {
	verify.Checkpoint
	plain []byte
	annex verify.Annex
	tree  merkle.Tree
	trust string

	cosignatures, tokens []slot
}

// slot is the place for one party's answer.
type slot struct {
	party  party
	answer []byte
	fault  error
}

type party interface {
	fmt.Stringer
	ask(context.Context, *sheet) ([]byte, error)
}

func (p *Panel) newSheet(signed Signed) (*sheet, error) {
	s := &sheet{Checkpoint: signed.Checkpoint, tree: p.log.Tree(signed.Size), trust: p.log.Trust()}
	for _, w := range p.witnesses {
		s.cosignatures = append(s.cosignatures, slot{party: w})
	}
	for _, a := range p.authorities {
		s.tokens = append(s.tokens, slot{party: a})
	}
	var err error
	if s.plain, s.annex, err = verify.DetachAnnex(signed.Note); err != nil {
		return nil, err
	}
	// What an earlier process gathered counts if it still passes.
	if kept, annex, err := verify.DetachAnnex(p.log.Kept()); err == nil && strings.HasPrefix(string(kept), s.Text()) {
		for i, w := range p.witnesses {
			s.cosignatures[i].answer, _ = w.pick(s, kept)
		}
		for i, a := range p.authorities {
			if at := slices.IndexFunc(annex.Timestamps, func(token []byte) bool { return a.check(s, token) == nil }); at >= 0 {
				s.tokens[i].answer = annex.Timestamps[at]
			}
		}
	}
	return s, nil
}

func answers(slots []slot) (found [][]byte) {
	for _, s := range slots {
		if s.answer != nil {
			found = append(found, s.answer)
		}
	}
	return found
}

func (s *sheet) signed() (Signed, error) {
	annex := s.annex
	annex.Timestamps = answers(s.tokens)
	note, err := annex.Attach(slices.Concat(s.plain, slices.Concat(answers(s.cosignatures)...)))
	return Signed{s.Checkpoint, note}, err
}

// need is some slots, and how many of them must be filled.
type need struct {
	slots []slot
	least int
	what  string
}

func (n need) met() bool { return len(answers(n.slots)) >= n.least }

// hopeless reports whether too many have refused.
func (n need) hopeless() bool {
	willing := 0
	for _, s := range n.slots {
		if _, refused := errors.AsType[refusal](s.fault); !refused {
			willing++
		}
	}
	return willing < n.least
}

// shortfall says who is missing and why, unless every need is met.
func shortfall(needs []need) error {
	var parts []string
	for _, n := range needs {
		if n.met() {
			continue
		}
		parts = append(parts, fmt.Sprintf("it has %d of the %d %s needed", len(answers(n.slots)), n.least, n.what))
		for _, s := range n.slots {
			if s.fault != nil {
				parts = append(parts, fmt.Sprintf("%s: %v", s.party, s.fault))
			}
		}
	}
	if parts == nil {
		return nil
	}
	return fmt.Errorf("%w: %s", ErrUnvouched, strings.Join(parts, "; "))
}

// gather asks, all at once, each party whose slot is empty. It reports whether any was filled.
func (s *sheet) gather(ctx context.Context, needs []need) (gained bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type reply struct {
		to *slot
		slot
	}
	replies, asked := make(chan reply), 0
	for _, n := range needs {
		for i := range n.slots {
			if to := &n.slots[i]; to.answer == nil {
				asked++
				go func(party party) {
					answer, err := party.ask(ctx, s)
					replies <- reply{to, slot{party, answer, err}}
				}(to.party)
			}
		}
	}
	var lastCall *time.Timer
	for range asked {
		if lastCall == nil && (shortfall(needs) == nil || slices.ContainsFunc(needs, need.hopeless)) {
			lastCall = time.AfterFunc(grace, cancel)
		}
		// Running out of time says less than why the last try failed.
		if r := <-replies; r.fault == nil || ctx.Err() == nil || r.to.fault == nil {
			*r.to, gained = r.slot, gained || r.fault == nil
		}
	}
	if lastCall != nil {
		lastCall.Stop()
	}
	return gained
}
