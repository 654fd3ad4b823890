package importer

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
)

// lengthSize is that of the length which the Collector's file exporter writes before each request that it compresses.
const lengthSize = 4

func isFramed(start []byte) bool {
	return len(start) > lengthSize && start[0] < '\t' && bytes.HasPrefix(start[lengthSize:], zstdMagic)
}

var errCutFrame = errors.New("the file ends within a request")

// unframer drops those lengths, which leaves one stream of Zstandard.
type unframer struct {
	r    io.Reader
	left int64
}

func (u *unframer) Read(p []byte) (int, error) {
	for u.left == 0 {
		var length [lengthSize]byte
		if _, err := io.ReadFull(u.r, length[:]); errors.Is(err, io.ErrUnexpectedEOF) {
			return 0, errCutFrame
		} else if err != nil {
			return 0, err
		}
		u.left = int64(binary.BigEndian.Uint32(length[:]))
	}
	n, err := u.r.Read(p[:min(int64(len(p)), u.left)])
	if u.left -= int64(n); errors.Is(err, io.EOF) && u.left > 0 {
		return n, errCutFrame
	}
	return n, err
}
