package verify

import (
	"bufio"
	"encoding/binary"
	"hash/crc32"
	"io"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/merkle"
)

// CapsuleWriter writes a capsule: a walk of the log from index 0 to the
// checkpoint's size, in which each index is skipped, or shown as a leaf or as an
// event. It checks nothing. After its first error every call returns that error.
type CapsuleWriter struct {
	w        *bufio.Writer
	checksum uint32
	err      error
}

// NewCapsuleWriter begins a capsule under a signed checkpoint.
func NewCapsuleWriter(w io.Writer, claim Claim, checkpoint []byte) *CapsuleWriter {
	c := &CapsuleWriter{w: bufio.NewWriterSize(w, 64<<10)}
	c.write([]byte(capsuleMagic))
	c.encoded(sectionClaim, claim)
	c.section(sectionCheckpoint, checkpoint)
	return c
}

// Skip passes over the leaves up to end, with their range proof.
func (c *CapsuleWriter) Skip(end uint64, proof []merkle.Hash) error {
	c.encoded(sectionSkip, skip{End: end, Hashes: proof})
	return c.err
}

// Leaf shows the next leaf alone.
func (c *CapsuleWriter) Leaf(leaf event.Leaf) error {
	c.section(sectionLeaf, leaf.Encode())
	return c.err
}

// Event shows the next leaf with its envelope, and its payload if that is present.
func (c *CapsuleWriter) Event(e event.Event) error {
	c.section(sectionLeaf, e.Leaf().Encode())
	c.section(sectionEnvelope, e.Envelope)
	switch e.Payload.State {
	case event.Present:
		c.section(sectionPayload, e.Payload.Salt[:], e.Payload.Bytes)
	case event.Erased:
		c.section(sectionErased)
	}
	return c.err
}

// Close ends the capsule. It does not close the underlying writer.
func (c *CapsuleWriter) Close() error {
	c.section(sectionEnd, binary.BigEndian.AppendUint32(nil, c.checksum))
	if c.err == nil {
		c.err = c.w.Flush()
	}
	return c.err
}

func (c *CapsuleWriter) encoded(kind byte, value any) {
	body, err := event.MarshalCBOR(value)
	if c.err == nil {
		c.err = err
	}
	c.section(kind, body)
}

func (c *CapsuleWriter) section(kind byte, parts ...[]byte) {
	var size uint32
	for _, part := range parts {
		size += uint32(len(part))
	}
	c.write(binary.BigEndian.AppendUint32([]byte{kind}, size))
	for _, part := range parts {
		c.write(part)
	}
}

func (c *CapsuleWriter) write(data []byte) {
	if c.err == nil {
		c.checksum = crc32.Update(c.checksum, crc32.IEEETable, data)
		_, c.err = c.w.Write(data)
	}
}
