package protobuf

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"google.golang.org/protobuf/encoding/protowire"
)

// The tags of the first two fields of a message, where they hold messages or strings.
const firstField, secondField = 0x0a, 0x12

// frameSize is that of the length which the Collector's file exporter writes before each request.
const frameSize = 4

// ErrForeign marks a file that begins like an export of traces, and holds other messages.
var ErrForeign = errors.New("it holds no traces")

// Begins reports whether a file begins like an export of traces. The first tag is also a line feed, which text may
// begin with. But no JSON holds the second tag, and every attribute and list of spans does.
func Begins(r *bufio.Reader) bool {
	start, _ := r.Peek(r.Size()) // whoever reads on gets the error
	if len(start) > frameSize && start[0] < '\t' {
		start = start[frameSize:]
	}
	if len(start) == 0 || start[0] != firstField {
		return false
	}
	size, n := protowire.ConsumeVarint(start[1:])
	if n < 0 || size == 0 || len(start) <= 1+n {
		return false
	}
	inner := start[1+n:]
	return (inner[0] == firstField || inner[0] == secondField) && bytes.IndexByte(inner, secondField) >= 0
}

// Copy writes a line of OTLP/JSON for each resource in a file of requests, which may each follow their length.
func Copy(w io.Writer, r *bufio.Reader) error {
	// offset is that of the next byte, and framed that of the end of the latest request with a length.
	var offset, framed int64
	for first := true; ; {
		start, err := r.Peek(1 + binary.MaxVarintLen64)
		if err != nil && !errors.Is(err, io.EOF) {
			return err
		} else if len(start) == 0 && offset >= framed {
			return nil
		}
		if len(start) >= frameSize && start[0] < '\t' && offset >= framed {
			framed = offset + frameSize + int64(binary.BigEndian.Uint32(start))
			skipped, _ := r.Discard(frameSize) // they are buffered
			offset += int64(skipped)
			continue
		}
		wire, err := nextResource(r, start)
		if err != nil {
			return fmt.Errorf("byte %d: %w", offset, err)
		}
		text, err := ToJSON(wire, func(int64) error { return nil })
		if first && errors.Is(err, ErrMalformed) {
			return fmt.Errorf("%w: %w", ErrForeign, err)
		} else if err != nil {
			return fmt.Errorf("byte %d: %w", offset, err)
		}
		if _, err := w.Write(text); err != nil {
			return err
		}
		if _, err := io.WriteString(w, "\n"); err != nil {
			return err
		}
		offset, first = offset+int64(len(wire)), false
	}
}

var errCut = fmt.Errorf("%w: the file ends within a request", ErrMalformed)

// nextResource returns a request that holds the next resource alone. It takes memory only for the bytes that come.
func nextResource(r io.Reader, start []byte) ([]byte, error) {
	if len(start) > 0 && start[0] != firstField {
		return nil, fmt.Errorf("%w: expected the spans of a resource", ErrMalformed)
	}
	size, n := protowire.ConsumeVarint(start[min(1, len(start)):])
	if n < 0 {
		return nil, errCut
	} else if size > MaxText {
		return nil, errTooLong
	}
	var wire bytes.Buffer
	_, err := io.CopyN(&wire, r, int64(1+n)+int64(size))
	if errors.Is(err, io.EOF) {
		return nil, errCut
	}
	return wire.Bytes(), err
}
