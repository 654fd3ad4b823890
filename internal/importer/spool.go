package importer

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/klauspost/compress/zstd"

	"github.com/docket-ledger/docket/internal/importer/otlp/protobuf"
	"github.com/docket-ledger/docket/internal/importer/spill"
	"github.com/docket-ledger/docket/internal/rawjson"
	"github.com/docket-ledger/docket/ledger"
)

// spool makes a private copy of the input as plain UTF-8, and returns its size. The input
// is read more than once, to check it and to record it, and must not change in between.
func spool(ctx context.Context, file spill.File, input io.Reader) (size int64, isProtobuf bool, err error) {
	w := bufio.NewWriterSize(file, 256<<10)
	err = decode(contextReader{ctx, input}, func(r *bufio.Reader) error {
		if isProtobuf = protobuf.Begins(r); isProtobuf {
			return protobuf.Copy(w, r)
		}
		return decodeText(w, r)
	})
	if err := cmp.Or(err, w.Flush()); err != nil {
		return 0, false, err
	}
	size, err = file.Seek(0, io.SeekCurrent)
	return size, isProtobuf, err
}

type contextReader struct {
	ctx context.Context
	r   io.Reader
}

func (c contextReader) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	return c.r.Read(p)
}

// maxWindow bounds the memory that a Zstandard frame may ask for. It is the limit of zstd's own program.
const maxWindow = 128 << 20

var zstdMagic = []byte("\x28\xb5\x2f\xfd")

// decode undoes gzip and Zstandard.
func decode(input io.Reader, read func(*bufio.Reader) error) error {
	r := bufio.NewReader(input)
	magic, _ := r.Peek(zstd.HeaderMaxSize)
	var compression string
	var unpacked io.Reader
	var err error
	switch {
	case bytes.HasPrefix(magic, []byte{0x1f, 0x8b}):
		compression = "gzip"
		unpacked, err = gzip.NewReader(r)
	case bytes.HasPrefix(magic, zstdMagic) || new(zstd.Header).Decode(magic) == nil || isFramed(magic):
		var packed io.Reader = r
		if isFramed(magic) {
			packed = &unframer{r: r}
		}
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow)); err == nil {
			defer decoder.Close()
		}
		compression, unpacked = "Zstandard", decoder
	default:
		return read(r)
	}
	if err == nil {
		err = read(bufio.NewReader(unpacked))
	}
	if err != nil && !errors.Is(err, ledger.ErrNoSpace) {
		return fmt.Errorf("reading %s: %w", compression, err)
	}
	return err
}

func decodeText(w *bufio.Writer, r *bufio.Reader) error {
	start, err := r.Peek(4)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	var order binary.ByteOrder
	mark := 0
	switch text := string(start); {
	case text == "\xff\xfe\x00\x00" || text == "\x00\x00\xfe\xff":
		return errors.New("the text is UTF-32; expected UTF-8 or UTF-16")
	case bytes.HasPrefix(start, []byte("\xef\xbb\xbf")):
		mark = 3
	case bytes.HasPrefix(start, []byte("\xff\xfe")):
		order, mark = binary.LittleEndian, 2
	case bytes.HasPrefix(start, []byte("\xfe\xff")):
		order, mark = binary.BigEndian, 2
	// JSON begins with two ASCII characters, so zeros give UTF-16 away without a mark.
	case len(text) == 4 && text[0] != 0 && text[1] == 0 && text[2] != 0 && text[3] == 0:
		order = binary.LittleEndian
	case len(text) == 4 && text[0] == 0 && text[1] != 0 && text[2] == 0 && text[3] != 0:
		order = binary.BigEndian
	}
	if _, err := r.Discard(mark); err != nil {
		return err
	}
	if order != nil {
		return decodeUTF16(w, r, order)
	}
	_, err = r.WriteTo(w)
	return err
}

var errOddUTF16 = errors.New("the UTF-16 text ends in the middle of a character")

// decodeUTF16 keeps lone surrogates, which the usual decoders replace.
func decodeUTF16(w *bufio.Writer, r *bufio.Reader, order binary.ByteOrder) error {
	for {
		units, err := r.Peek(4)
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return err
		case len(units) == 0:
			return nil
		case len(units) == 1:
			return errOddUTF16
		}
		char, size := rune(order.Uint16(units)), 2
		if len(units) == 4 {
			if pair := utf16.DecodeRune(char, rune(order.Uint16(units[2:]))); pair != utf8.RuneError {
				char, size = pair, 4
			}
		}
		if _, err := w.Write(rawjson.AppendRune(w.AvailableBuffer(), char)); err != nil {
			return err
		}
		if _, err := r.Discard(size); err != nil {
			return err
		}
	}
}
