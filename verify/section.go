package verify

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/merkle"
)

const (
	capsuleFamily = "docket-capsule/"
	capsuleMagic  = capsuleFamily + "v1\n"

	sectionHeadSize = 1 + 4
	maxSkipSize     = 4 + 9 + 2*64*(2+32)
)

// The kinds of section. Those from firstIgnorable on may be passed over by a reader that does not know them.
const (
	sectionClaim byte = iota + 1
	sectionCheckpoint
	sectionSkip
	sectionLeaf
	sectionEnvelope
	sectionPayload
	sectionErased
	sectionEnd

	firstIgnorable = 0x80
)

var sectionLimits = [...]struct {
	name string
	size int
}{
	sectionClaim:      {"claim", 64},
	sectionCheckpoint: {"checkpoint", maxTextSize},
	sectionSkip:       {"skip", maxSkipSize},
	sectionLeaf:       {"leaf", event.MaxLeafSize},
	sectionEnvelope:   {"envelope", event.MaxEnvelopeSize},
	sectionPayload:    {"payload", len(event.Salt{}) + event.MaxPayloadSize},
	sectionErased:     {"erased", 0},
	sectionEnd:        {"end", crc32.Size},
}

// Claim is what a capsule sets out to prove. It is not signed: the verifier holds the capsule to it.
type Claim struct {
	Scope Scope `cbor:"1,keyasint"`
	// Begin and End bound the indexes of ScopeRange and ScopePeriod. End is exclusive.
	Begin uint64 `cbor:"2,keyasint,omitempty"`
	End   uint64 `cbor:"3,keyasint,omitempty"`
	// Compact admits that other runs' leaves are left out. It goes with ScopeRuns only.
	Compact bool `cbor:"4,keyasint,omitempty"`
}

func (c Claim) valid() bool {
	switch c.Scope {
	case ScopeAll:
		return c == Claim{Scope: ScopeAll}
	case ScopeRange, ScopePeriod:
		return 0 < c.Begin && c.Begin < c.End && !c.Compact
	case ScopeRuns:
		return c.Begin == 0 && c.End == 0
	}
	return false
}

// skip stands for the leaves from the current index up to End.
type skip struct {
	_      struct{} `cbor:",toarray"`
	End    uint64
	Hashes []merkle.Hash
}

type section struct {
	kind byte
	body []byte
}

// sectionReader reads a capsule's sections, one ahead of its caller.
type sectionReader struct {
	r        *bufio.Reader
	next     section
	offset   int64 // of next
	read     int64
	checksum uint32 // of all before next, once next is the end section
	ignored  uint64
	head     [sectionHeadSize]byte
}

func newSectionReader(r *bufio.Reader) (*sectionReader, error) {
	s := &sectionReader{r: r}
	magic := make([]byte, len(capsuleMagic))
	if _, err := io.ReadFull(s, magic); err != nil {
		return nil, s.broken(err)
	}
	if string(magic) != capsuleMagic {
		return nil, failure(Unreadable, "the capsule's version %q %v", magic[len(capsuleFamily):], event.ErrUnsupported)
	}
	return s, s.advance()
}

func (s *sectionReader) Read(p []byte) (int, error) {
	n, err := s.r.Read(p)
	s.read += int64(n)
	s.checksum = crc32.Update(s.checksum, crc32.IEEETable, p[:n])
	return n, err
}

func (s *sectionReader) broken(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return failure(Unreadable, "the capsule is cut short after %d bytes", s.read)
	}
	return failure(Unreadable, "reading the capsule: %v", err)
}

// take returns the next section's body if it is of that kind.
func (s *sectionReader) take(kind byte) (body []byte, ok bool, err error) {
	if s.next.kind != kind {
		return nil, false, nil
	}
	body = s.next.body
	return body, true, s.advance()
}

// expect returns the next section's body, which must be of that kind.
func (s *sectionReader) expect(kind byte) ([]byte, error) {
	body, ok, err := s.take(kind)
	if !ok {
		return nil, s.misplaced()
	}
	return body, err
}

func (s *sectionReader) misplaced() error {
	return failure(Unreadable, "the %s section at byte %d of the capsule is out of place", sectionLimits[s.next.kind].name, s.offset)
}

func (s *sectionReader) advance() error {
	for {
		s.offset = s.read
		before := s.checksum
		head := s.head[:]
		if _, err := io.ReadFull(s, head); err != nil {
			return s.broken(err)
		}
		kind, size := head[0], int64(binary.BigEndian.Uint32(head[1:]))
		switch {
		case kind >= firstIgnorable:
			s.ignored++
			if _, err := io.CopyN(io.Discard, s, size); err != nil {
				return s.broken(err)
			}
			continue
		case kind == 0 || kind > sectionEnd:
			return failure(Unreadable, "the critical section of kind %d at byte %d is damaged or %v", kind, s.offset, event.ErrUnsupported)
		case size > int64(sectionLimits[kind].size):
			limit := sectionLimits[kind]
			return failure(Unreadable, "the section at byte %d has %d bytes, past the %s limit of %d", s.offset, size, limit.name, limit.size)
		}
		body, err := s.body(size)
		if err != nil {
			return s.broken(err)
		}
		if s.next = (section{kind, body}); kind == sectionEnd {
			s.checksum = before
		}
		return nil
	}
}

// body allocates a large section only as its bytes arrive.
func (s *sectionReader) body(size int64) ([]byte, error) {
	body := make([]byte, min(size, event.MaxEnvelopeSize))
	for filled := 0; ; {
		if _, err := io.ReadFull(s, body[filled:]); err != nil {
			return nil, err
		}
		if filled = len(body); int64(filled) == size {
			return body, nil
		}
		body = append(make([]byte, 0, min(size, 8*int64(filled))), body...)
		body = body[:cap(body)]
	}
}

// finish checks the end section, and reports whether the file's checksum matches.
func (s *sectionReader) finish() (intact bool, err error) {
	if s.next.kind != sectionEnd {
		return false, s.misplaced()
	}
	if len(s.next.body) != crc32.Size {
		return false, failure(Unreadable, "the end section at byte %d of the capsule does not hold a checksum", s.offset)
	}
	switch _, err := s.r.ReadByte(); {
	case err == nil:
		return false, failure(Unreadable, "there are more bytes after the capsule's end at byte %d", s.read)
	case !errors.Is(err, io.EOF):
		return false, s.broken(err)
	}
	return bytes.Equal(s.next.body, binary.BigEndian.AppendUint32(nil, s.checksum)), nil
}
