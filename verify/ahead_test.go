package verify

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"runtime"
	"testing"
)

func TestReadingAheadIsBoundedInBytesOnManyCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(32))
	const events, payloadSize = 40, 1 << 20
	framed := func(to []byte, kind byte, size int) []byte {
		return append(binary.BigEndian.AppendUint32(append(to, kind), uint32(size)), make([]byte, size)...)
	}
	one := framed(framed(framed(nil, sectionLeaf, 1), sectionEnvelope, 1), sectionPayload, payloadSize)
	parts := []io.Reader{bytes.NewReader([]byte(capsuleMagic))}
	for range events {
		parts = append(parts, bytes.NewReader(one))
	}
	sections := must(newSectionReader(bufio.NewReader(io.MultiReader(append(parts, bytes.NewReader(framed(nil, sectionEnd, 4)))...))))
	walked := 0
	for step := range steps(sections) {
		if walked++; step.err != nil || len(step.payload) != payloadSize {
			t.Fatalf("step %d has %d bytes, and %v", walked, len(step.payload), step.err)
		}
		if ahead := sections.read - int64(walked*len(one)); ahead > aheadBytes+payloadSize {
			t.Fatalf("at step %d, reading is %d bytes ahead", walked, ahead)
		}
	}
	if walked != events {
		t.Errorf("%d steps of %d", walked, events)
	}
}
