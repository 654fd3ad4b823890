package forge

import (
	"crypto/sha256"
	"math/rand/v2"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/merkle"
	"github.com/docket-ledger/docket/verify"
)

var epoch = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// Log is a log in memory. A case may rewrite Events before it asks for evidence.
type Log struct {
	Key    Key
	Events []event.Event
	// Annex goes with each checkpoint.
	Annex verify.Annex
	// Rules is the version that runs open under.
	Rules uint64
	// Ledger is run 0.
	Ledger *Run
	// Now is the time of the next event. Each event moves it on by a second.
	Now    time.Time
	random *rand.ChaCha8
}

// NewLog returns a log that holds its creation. Its origin is the key's name, and seed fixes its salts.
func NewLog(key Key, seed string) *Log { return NewSuccessor(key, seed, nil) }

// NewSuccessor is NewLog for a ledger that takes over from another.
func NewSuccessor(key Key, seed string, succeeds *event.Succession) *Log {
	return Create(key, seed, event.LedgerCreated{Succeeds: succeeds})
}

// Create is NewLog for any creation, whose origin and key it fills in.
func Create(key Key, seed string, creation event.LedgerCreated) *Log {
	l := &Log{Key: key, Rules: max(creation.Rules, 1), Now: epoch, random: rand.NewChaCha8(sha256.Sum256([]byte(seed)))}
	l.Ledger, creation.Origin, creation.Keys = &Run{Log: l}, key.Name, []string{key.Verifier}
	l.Ledger.Add(creation)
	return l
}

// Upgrade takes the log to version 2 of the rules.
func (l *Log) Upgrade() {
	l.Rules = 2
	l.Ledger.Add(event.LedgerUpgraded{Rules: l.Rules})
}

// Size returns the number of leaves.
func (l *Log) Size() uint64 { return uint64(len(l.Events)) }

// Put appends any event to the log, and returns it with its index.
func (l *Log) Put(e event.Event) event.Event {
	e.Index = l.Size()
	l.Events = append(l.Events, e)
	return e
}

type tiles map[merkle.TileID][]merkle.Hash

func (t tiles) ReadTile(id merkle.TileID) ([]merkle.Hash, error) { return t[id], nil }

func treeOf(events []event.Event) merkle.Tree {
	leaves := make([]merkle.Hash, len(events))
	for i, e := range events {
		leaves[i] = merkle.HashLeaf(e.Leaf().Encode())
	}
	edge, filled := merkle.Edge{}.Append(leaves...)
	full := tiles{}
	for _, tile := range filled {
		full[tile.ID] = tile.Hashes
	}
	return edge.Tree(full)
}

// Text returns the unsigned checkpoint of the first size leaves.
func (l *Log) Text(size uint64) string {
	return verify.Checkpoint{Origin: l.Key.Name, Head: Must(treeOf(l.Events[:size]).Head())}.Text()
}

// Checkpoint returns the checkpoint of the whole log, signed by its key and by the witnesses.
func (l *Log) Checkpoint(witnesses ...Key) []byte {
	return Must(l.Annex.Attach(Note(l.Text(l.Size()), append([]Key{l.Key}, witnesses...)...)))
}

// Receipt returns the receipt of e with the inclusion proof of e.Index.
func (l *Log) Receipt(e event.Event, witnesses ...Key) []byte {
	return Must(verify.FormatReceipt(e, Must(treeOf(l.Events).ProveInclusion(e.Index)), l.Checkpoint(witnesses...)))
}

// COSEReceipt returns the RFC 9942 receipt of e, with a COSE signature by any key.
func (l *Log) COSEReceipt(e event.Event, key Key, witnesses ...Key) []byte {
	return Must(verify.FormatCOSEReceipt(e, Must(treeOf(l.Events).ProveInclusion(e.Index)), l.Checkpoint(witnesses...), key.Signer))
}

// Anchor returns the proof that the log extends its first size leaves.
func (l *Log) Anchor(size uint64) []byte {
	return verify.FormatAnchor(size, Must(treeOf(l.Events).ProveConsistency(size)), l.Checkpoint())
}

// Rotate hands the log over to another key. An edit changes the statement before both keys sign it.
func (l *Log) Rotate(next Key, edits ...func(*event.KeyRotated)) event.Event {
	head := Must(treeOf(l.Events).Head())
	r := event.KeyRotated{Origin: l.Key.Name, Ledger: l.Events[0].Hash, Old: l.Key.Verifier, New: next.Verifier, Size: head.Size, Root: event.Hash(head.Root)}
	for _, edit := range edits {
		edit(&r)
	}
	if r.NewSignature = next.sign(r.Statement()); !r.Lost {
		r.OldSignature = l.Key.sign(r.Statement())
	}
	l.Key, l.Annex.Rotations = next, append(l.Annex.Rotations, r)
	return l.Ledger.Add(r)
}
