package ledger

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger/internal/store"
)

// The guard lists every erasure, so that an older copy of the store does not bring erased data back.
// Each line ends with a keyed hash, because a changed digit would destroy another payload, and a last
// line counts the others:
//
//	INDEX RUN FIRST LAST OPENING SEAL
//	end COUNT SEAL

var envelopes = store.All(store.EnvelopeOnly)

// listedErasure names the run's opening too, since another history may have another run under that id.
type listedErasure struct {
	placedErasure
	opening event.Hash
}

func (g guard) listPath() string { return filepath.Join(g.dir, "erasures") }

func sealLine(s *store.Store, text string) string {
	return fmt.Sprintf("%s %x\n", text, s.Label(labelGuard, 0, text))
}

func (x listedErasure) line(s *store.Store) string {
	return sealLine(s, fmt.Sprintf("%d %d %d %d %s", x.index, x.Run, x.FirstSeq, x.LastSeq, x.opening))
}

func endLine(s *store.Store, count int) string { return sealLine(s, fmt.Sprint("end ", count)) }

func formatErasures(s *store.Store, list []listedErasure) (text []byte) {
	for _, x := range list {
		text = append(text, x.line(s)...)
	}
	return append(text, endLine(s, len(list))...)
}

func parseErasures(s *store.Store, input io.Reader) (list []listedErasure, _ error) {
	for r := bufio.NewReader(input); ; {
		raw, err := r.ReadSlice('\n')
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
			return list, err
		}
		line := string(raw)
		if line == endLine(s, len(list)) {
			if _, err := r.ReadByte(); errors.Is(err, io.EOF) {
				return list, nil
			}
		}
		var x listedErasure
		var opening string
		_, err = fmt.Sscan(line, &x.index, &x.Run, &x.FirstSeq, &x.LastSeq, &opening)
		if err != nil || x.opening.UnmarshalText([]byte(opening)) != nil || x.line(s) != line {
			return list, fmt.Errorf("line %d is damaged or another ledger's", len(list)+1)
		}
		list = append(list, x)
	}
}

// readErasures returns the guard's list, and whether it has one. With an error, it returns the lines before the damage.
func (g guard) readErasures(s *store.Store) (list []listedErasure, found bool, err error) {
	file, err := g.fs.Open(g.listPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, false, nil
	}
	if err == nil {
		defer file.Close()
		list, err = parseErasures(s, file)
	}
	if err != nil {
		err = fmt.Errorf("%w: the list of erasures %s: %w", ErrGuard, g.listPath(), err)
	}
	return list, true, err
}

// loadListedErasures reads the guard's list and the store's own, and hides what they say was erased after this store's log ends.
func (l *local) loadListedErasures() (err error) {
	c, g := &l.custody, l.checkpoints.guard
	c.listed, c.hasList, err = g.readErasures(l.store)
	if err != nil {
		err = fmt.Errorf("%w; once that file is removed, a store that reaches the guard's checkpoint writes it again", err)
	}
	if c.noteListed(); !c.hasList && errors.Is(loadError(&l.checkpoints.fault), ErrGuard) {
		// Nothing is known of a guard that is not there, and that is the ledger's fault already.
		c.finishing.lastListed.Store(event.MaxInteger)
	}
	own, ownErr := lackingIn(l.store)
	c.ahead, c.behind = nil, nil
	inGuard, inStore := l.hideAhead(c.listed), l.hideAhead(own)
	if inGuard > 0 {
		c.behind = fmt.Errorf("%w: the store's log lacks %d of the erasures in %s", ErrGuard, inGuard, g.listPath())
	} else if inStore > 0 {
		c.behind = fmt.Errorf("%w: the store is a copy whose log ends before %d of the erasures that it shows", ErrGuard, inStore)
	}
	return cmp.Or(err, c.behind, ownErr)
}

// lackingIn returns the erasures that a restore or a rebuild has applied to a store whose log lacks them.
func lackingIn(s *store.Store) ([]listedErasure, error) {
	text, err := s.Lacking()
	if text == nil {
		return nil, err
	}
	list, err := parseErasures(s, bytes.NewReader(text))
	if err != nil {
		err = fmt.Errorf("%w: its own list of erasures: %w", ErrCorrupt, err)
	}
	return list, err
}

// hideAhead hides the erasures that the log lacks, and returns how many those are.
func (l *local) hideAhead(list []listedErasure) (missing int) {
	known := map[listedErasure]bool{}
	for _, x := range l.custody.ahead {
		known[x] = true
	}
	for _, x := range list {
		if slices.Contains(l.custody.erasuresOf(x.Run), x.placedErasure) {
			continue
		}
		missing++
		if x.Run >= l.store.Size() || known[x] {
			continue
		}
		// If the opening cannot be read, hiding too much is the lesser harm.
		if opening, err := l.envelopeAt(x.Run); err != nil || opening.Hash == x.opening {
			l.custody.ahead, known[x] = append(l.custody.ahead, x), true
			l.store.Hide(x.Erasure)
		}
	}
	return missing
}

// listErasures adds to the guard's list what the log has beyond it.
func (l *local) listErasures() error {
	c := &l.custody
	all := c.allErasures()
	if c.hasList && len(all) == len(c.listed) {
		return nil
	}
	if err := l.readyGuard(); err != nil {
		return err
	}
	list, err := l.withOpenings(all)
	if err != nil {
		return err
	}
	g := l.checkpoints.guard
	if err := g.replace(g.listPath(), formatErasures(l.store, list)); err != nil {
		return err
	}
	c.listed, c.hasList = list, true
	c.noteListed()
	return nil
}

// readyGuard signs first, so that a store that reaches the guard's checkpoint has every listed erasure. But an erasure
// cannot wait for a key, least of all a lost one, which is replaced only once the ledger is open. Nor can it wait for a mirror.
func (l *local) readyGuard() error {
	if l.readOnly {
		if err := l.claimGuard(l.checkpoints.guard); err != nil {
			return fmt.Errorf("%w: %w", ErrGuardWrite, err)
		}
		return nil
	}
	_, err := l.sign(context.Background(), l.store.Size())
	if errors.Is(err, ErrUnsigned) || errors.Is(err, ErrMirror) || errors.Is(err, ErrMirrorUnfit) {
		return nil
	}
	return err
}

func (c *custody) noteListed() {
	var last uint64
	if len(c.listed) > 0 {
		last = c.listed[len(c.listed)-1].index
	}
	c.finishing.lastListed.Store(last)
}

// withOpenings puts erasures of this log into the order and the form of the guard's list.
func (l *local) withOpenings(all []placedErasure) ([]listedErasure, error) {
	openings := map[uint64]event.Hash{}
	for _, x := range l.custody.listed {
		openings[x.Run] = x.opening
	}
	slices.SortFunc(all, func(a, b placedErasure) int { return cmp.Compare(a.index, b.index) })
	list := make([]listedErasure, len(all))
	for i, x := range all {
		opening, known := openings[x.Run]
		if !known {
			e, err := l.envelopeAt(x.Run)
			if err != nil {
				return nil, err
			}
			opening = e.Hash
		}
		list[i] = listedErasure{x, opening}
	}
	return list, nil
}
