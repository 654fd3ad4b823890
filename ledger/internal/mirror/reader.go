package mirror

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger/internal/objects"
	"github.com/docket-ledger/docket/ledger/internal/store"
	"github.com/docket-ledger/docket/merkle"
)

// A reader or a sweep has this many small requests under way. A large segment counts for half of them.
const window = 16

// Reader reads a mirror from its start, and can go on as it grows. It checks the files, the commitments, the tiles,
// and that each checkpoint states the root of the events before it. Signatures and chains are the caller's to check.
type Reader struct {
	Mirror
	Secret []byte
	// Tip is as far as it has read.
	Tip Tip

	edge     merkle.Edge
	frontier merkle.Frontier
}

// NewReader returns a reader that has read nothing.
func (m Mirror) NewReader(ctx context.Context) (*Reader, error) {
	secret, err := m.Secret(ctx)
	return &Reader{Mirror: m, Secret: secret}, err
}

// piece is a segment of a step or, after those, the step's end.
type piece struct {
	step    *Step
	segment *Segment
	entries []store.Entry
	leaves  []merkle.Hash
	tiles   []byte
}

// Read gives visit each further entry of the first steps, in order.
func (r *Reader) Read(ctx context.Context, steps uint64, visit func(store.Entry) error) error {
	for p, err := range ahead(ctx, r.pieces(ctx, r.Tip.Steps, steps), piece.weight, r.fetch) {
		switch {
		case err != nil:
		case p.segment != nil:
			err = r.takeSegment(p, visit)
		default:
			err = r.takeStep(p.step)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) pieces(ctx context.Context, from, to uint64) iter.Seq2[piece, error] {
	numbers := func(yield func(uint64, error) bool) {
		for n := from; n < to && yield(n, nil); {
			n++
		}
	}
	// A large step is read only when it is due, so that the window never holds many.
	ifSmall := func(ctx context.Context, number uint64) (Step, error) {
		step, err := r.stepWithin(ctx, number, smallFile)
		if errors.Is(err, objects.ErrTooLarge) {
			return Step{Number: number}, nil
		}
		return step, err
	}
	return func(yield func(piece, error) bool) {
		for step, err := range ahead(ctx, numbers, one, ifSmall) {
			if err == nil && step.Writer == "" {
				step, err = r.step(ctx, step.Number)
			}
			for i := range step.Segments {
				if !yield(piece{step: &step, segment: &step.Segments[i]}, nil) {
					return
				}
			}
			if !yield(piece{step: &step}, err) || err != nil {
				return
			}
		}
	}
}

func (p piece) weight() int {
	switch {
	case p.segment == nil:
		return 0
	case p.segment.Large:
		return window / 2
	}
	return 1
}

func (r *Reader) fetch(ctx context.Context, p piece) (_ piece, err error) {
	if p.segment == nil {
		return p, nil
	}
	limit := smallFile
	if p.segment.Large {
		limit = largeFile
	}
	envelopes, err := r.hashed(ctx, envelopesFolder, p.step.Number, p.segment.Envelopes, limit)
	if err == nil && p.segment.Tiles != (event.Hash{}) {
		p.tiles, err = r.hashed(ctx, tilesFolder, p.step.Number, p.segment.Tiles, smallFile)
	}
	if err != nil {
		return p, err
	}
	name := p.step.payloadFile(*p.segment).String()
	payloads, err := r.Payloads.Get(ctx, name, limit)
	if err != nil {
		return p, failed(name, err)
	}
	payloads, sound := openPayloads(r.Secret, name, payloads)
	if sound {
		p.entries, sound = parseEntries(*p.segment, envelopes, payloads)
	}
	if !sound {
		return p, unfit("%s is damaged, or %s is", name, secretFile)
	}
	for i := range p.entries {
		if err := complete(&p.entries[i]); err != nil {
			return p, fmt.Errorf("%w: the event at log index %d: %w", ErrUnfit, p.entries[i].Index, err)
		}
		p.leaves = append(p.leaves, merkle.HashLeaf(p.entries[i].Leaf().Encode()))
	}
	return p, nil
}

func (r *Reader) hashed(ctx context.Context, folder string, step uint64, hash event.Hash, limit int) ([]byte, error) {
	name := hashedName(folder, step, hash)
	content, err := r.Log.Get(ctx, name, limit)
	if err == nil && sha256.Sum256(content) != hash {
		return nil, unfit("%s is damaged", name)
	}
	return content, failed(name, err)
}

// complete checks an entry against its envelope, and takes its number from there.
func complete(entry *store.Entry) error {
	e, err := event.Decode(entry.Envelope)
	e.Run, e.Index, entry.Seq = entry.Run, entry.Index, e.Seq
	switch {
	case err != nil:
	case (entry.State == event.Absent) != (e.Payload.State == event.Absent):
		err = errors.New("its envelope disagrees on whether it has a payload")
	case entry.State == event.Present:
		err = e.Payload.Disclose(entry.Salt, entry.Payload)
	}
	if err != nil {
		return err
	}
	return e.CheckPlace()
}

func (r *Reader) takeSegment(p piece, visit func(store.Entry) error) error {
	if p.segment.First != r.edge.Size() {
		return unfit("step %d goes on from log index %d, where %d was due", p.step.Number, p.segment.First, r.edge.Size())
	}
	var tiles []byte
	for _, leaf := range p.leaves {
		r.frontier.Append(leaf)
	}
	edge, filled := r.edge.Append(p.leaves...)
	for _, id := range tilesFilled(p.segment.First, p.segment.End) {
		for _, tile := range filled {
			if tile.ID == id {
				tiles = appendTile(tiles, tile)
			}
		}
	}
	if r.edge = edge; !bytes.Equal(tiles, p.tiles) {
		return unfit("the tiles of step %d are not those of its events", p.step.Number)
	}
	if p.segment.First == 0 {
		r.Tip.Ledger = p.entries[0].Leaf().Envelope
	}
	for _, entry := range p.entries {
		if err := visit(entry); err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) takeStep(s *Step) error {
	head := r.frontier.Head()
	switch {
	case head.Size > 0 && s.Ledger != r.Tip.Ledger:
		return unfit("step %d is of another ledger", s.Number)
	case s.Mode == "":
	case s.Size != head.Size || s.Size > 0 && !States(s.Checkpoint, head):
		return unfit("the checkpoint of step %d is not that of the events before it", s.Number)
	default:
		r.Tip.State = s.State
	}
	r.Tip.Steps, r.Tip.Writer = s.Number+1, s.Writer
	return nil
}

// States reports whether a checkpoint states that size and root. It checks no signature.
func States(checkpoint string, head merkle.Head) bool {
	_, claim, _ := strings.Cut(checkpoint, "\n")
	return strings.HasPrefix(claim, fmt.Sprintf("%d\n%s\n", head.Size, base64.StdEncoding.EncodeToString(head.Root[:])))
}

// ahead yields work's result for each input, in order, and works on as many as fit the window. An error ends it.
func ahead[In, Out any](ctx context.Context, inputs iter.Seq2[In, error], weight func(In) int, work func(context.Context, In) (Out, error)) iter.Seq2[Out, error] {
	type job struct {
		weight int
		out    Out
		err    error
		done   sync.WaitGroup
	}
	return func(yield func(Out, error) bool) {
		var all sync.WaitGroup
		defer all.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		var queue []*job
		load := 0
		next := func() bool {
			first := queue[0]
			queue[0], queue, load = nil, queue[1:], load-first.weight
			first.done.Wait()
			return yield(first.out, first.err) && first.err == nil
		}
		for in, err := range inputs {
			j := &job{err: err}
			if queue = append(queue, j); err != nil {
				break
			}
			j.weight = weight(in)
			for load += j.weight; len(queue) > 1 && (load > window || len(queue) > 2*window); {
				if !next() {
					return
				}
			}
			j.done.Add(1)
			all.Go(func() {
				defer j.done.Done()
				j.out, j.err = work(ctx, in)
			})
		}
		for len(queue) > 0 {
			if !next() {
				return
			}
		}
	}
}
