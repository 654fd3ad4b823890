package verify

import (
	"cmp"
	"errors"
	"reflect"
	"slices"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/merkle"
)

// lineage returns the keys that the note's rotations name, oldest first. If they
// can be read, they are returned even with an error, since a stranger's are not called tampered.
func (n *signedNote) lineage() ([]key, error) {
	rotations := n.annex.Rotations
	var keys []key
	for i, rotation := range rotations {
		old, oldErr := parseLogKey(rotation.Old)
		next, nextErr := parseLogKey(rotation.New)
		if err := cmp.Or(oldErr, nextErr); err != nil {
			return nil, failure(Unreadable, "a key in the checkpoint's rotations: %v", err)
		}
		if i == 0 {
			keys = append(keys, old)
		}
		keys = append(keys, next)
	}
	for i := range rotations {
		if err := n.checkRotation(i, keys); err != nil {
			return keys, failure(Tampered, "key rotation %d of the checkpoint %v", i+1, err)
		}
	}
	return keys, nil
}

func (n *signedNote) checkRotation(i int, keys []key) error {
	rotations := n.annex.Rotations
	r, old, next := rotations[i], keys[i], keys[i+1]
	switch {
	case r.Origin != n.Origin || r.Ledger != rotations[0].Ledger:
		return errors.New("is of another ledger")
	case i > 0 && (r.Old != rotations[i-1].New || r.Size <= rotations[i-1].Size):
		return errors.New("does not follow the one before it")
	case r.Size >= n.Size:
		return errors.New("is not within the log that was signed")
	case slices.ContainsFunc(keys[:i+1], next.same):
		return errors.New("returns to a retired key")
	case !r.Lost && !old.Verify(r.Statement(), r.OldSignature):
		return errors.New("is not signed by the old key")
	case !next.Verify(r.Statement(), r.NewSignature):
		return errors.New("is not signed by the new key")
	}
	return nil
}

func (n *signedNote) rotatesAt(index uint64) bool {
	return slices.ContainsFunc(n.annex.Rotations, func(r event.KeyRotated) bool { return r.Size == index })
}

// ignoresRotation reports whether a key of the evidence has signed past its retirement in the earlier checkpoint.
func (v *verifier) ignoresRotation() bool {
	keys, _ := v.note.lineage() // a broken one has been reported
	keys = append(keys, v.signer.key)
	return slices.ContainsFunc(v.from.annex.Rotations, func(r event.KeyRotated) bool {
		retired, err := parseLogKey(r.Old)
		return err == nil && r.Size < v.note.Size && slices.ContainsFunc(keys, retired.same) && v.note.indexOf(r) < 0
	})
}

// indexOf returns a rotation's place among the note's, or -1.
func (n *signedNote) indexOf(r event.KeyRotated) int {
	return slices.IndexFunc(n.annex.Rotations, func(c event.KeyRotated) bool { return reflect.DeepEqual(c, r) })
}

// keyHistory is what a capsule has shown of the ledger's keys so far.
type keyHistory struct {
	first string // the key that the ledger was created with
	shown int
	// before is the tree that precedes the latest leaf at which the checkpoint says that a rotation stands.
	before merkle.Head
}

// rotation holds an event of run 0 against the rotation that came with the checkpoint.
func (w *walk) rotation(e event.Event, r event.KeyRotated) {
	switch at := w.note.indexOf(r); {
	case at < 0:
		w.failAt(Untrusted, e.Run, e.Seq, "it retires a key, and the checkpoint does not carry this rotation")
	case w.ledger == event.Hash{}:
		w.failAt(Incomplete, event.LedgerRun, 0, "the ledger's creation is missing from the capsule")
	case r.Ledger != w.ledger || at == 0 && r.Old != w.keys.first:
		w.failAt(Tampered, e.Run, e.Seq, "the key rotation is of another ledger, or does not begin with this one's first key")
	case r.Size != e.Index || w.keys.before != merkle.Head{Size: r.Size, Root: merkle.Hash(r.Root)}:
		w.failAt(Tampered, e.Run, e.Seq, "the log before it is not the one that was handed over: there are two histories")
	default:
		w.keys.shown++
	}
}

func (w *walk) checkRotationsShown() {
	if carried := len(w.note.annex.Rotations); w.keys.shown < carried {
		w.addf(Incomplete, "run 0: the capsule shows %d of the checkpoint's %d key rotations", w.keys.shown, carried)
	}
}
