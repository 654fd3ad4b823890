package verify

import (
	"iter"
	"runtime"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/merkle"
)

// A stretch of the capsule ends at this many steps or bytes. Reading stays ahead of the walk by aheadBytes at most.
const (
	stretchSteps = 256
	stretchBytes = 256 << 10
	aheadBytes   = 8 << 20
)

// step is a skip, or a leaf and what the capsule has of its event, or the reason why no more can be read.
type step struct {
	err                             error
	skip, entry, envelope, payload  []byte
	isSkip                          bool
	hasEnvelope, hasPayload, erased bool

	// What prepare finds. None of it depends on another step.
	event.Leaf
	leafErr   error
	leafHash  merkle.Hash
	isLogged  bool // the envelope is the one that the leaf names
	event     event.Event
	decodeErr error
}

func (s *step) read(sections *sectionReader) (err error) {
	if s.skip, s.isSkip, err = sections.take(sectionSkip); err != nil || s.isSkip {
		return err
	}
	if s.entry, err = sections.expect(sectionLeaf); err != nil {
		return err
	}
	if s.envelope, s.hasEnvelope, err = sections.take(sectionEnvelope); err != nil || !s.hasEnvelope {
		return err
	}
	if s.payload, s.hasPayload, err = sections.take(sectionPayload); err != nil || s.hasPayload {
		return err
	}
	_, s.erased, err = sections.take(sectionErased)
	return err
}

// prepare does the hashing and decoding. The event's payload is present only if the capsule's bytes open its commitment.
func (s *step) prepare() {
	if s.err != nil || s.isSkip {
		return
	}
	s.leafHash = merkle.HashLeaf(s.entry)
	if s.Leaf, s.leafErr = event.DecodeLeaf(s.entry); s.leafErr != nil || !s.hasEnvelope {
		return
	}
	if s.event, s.decodeErr = event.Decode(s.envelope); s.decodeErr != nil {
		s.isLogged = event.HashEnvelope(s.envelope) == s.Envelope
		return
	}
	s.isLogged = s.event.Hash == s.Envelope
	if saltSize := len(event.Salt{}); len(s.payload) >= saltSize {
		_ = s.event.Payload.Disclose(event.Salt(s.payload), s.payload[saltSize:]) // the walk looks at the state
	}
}

// stretch is some steps that one goroutine prepares.
type stretch struct {
	steps    []step
	bytes    int64
	prepared chan struct{}
}

// readStretch reads into the memory of spare, and reports whether the walk's sections have ended.
func readStretch(sections *sectionReader, spare []step) (s stretch, last bool) {
	s = stretch{steps: spare[:0], prepared: make(chan struct{})}
	for begin := sections.offset; len(s.steps) < stretchSteps && s.bytes < stretchBytes; s.bytes = sections.offset - begin {
		if kind := sections.next.kind; kind != sectionSkip && kind != sectionLeaf {
			return s, true
		}
		s.steps = append(s.steps, step{})
		next := &s.steps[len(s.steps)-1]
		if next.err = next.read(sections); next.err != nil {
			return s, true
		}
	}
	return s, false
}

func (s stretch) prepare() {
	defer close(s.prepared)
	for i := range s.steps {
		s.steps[i].prepare()
	}
}

// steps yields the skips and leaves in order, prepared on all cores. A step is good until the next.
// Only the caller's goroutine reads the file, so nothing is left waiting for it.
func steps(r *sectionReader) iter.Seq[*step] {
	return func(yield func(*step) bool) {
		var queue []stretch
		var queued int64
		var spare []step
		for last, depth := false, 2*runtime.GOMAXPROCS(0); !last || len(queue) > 0; {
			for !last && len(queue) < depth && queued < aheadBytes {
				var s stretch
				s, last = readStretch(r, spare)
				queue, queued, spare = append(queue, s), queued+s.bytes, nil
				go s.prepare()
			}
			s := queue[0]
			queue, queued = queue[1:], queued-s.bytes
			<-s.prepared
			for i := range s.steps {
				if !yield(&s.steps[i]) {
					return
				}
			}
			clear(s.steps)
			spare = s.steps
		}
	}
}
