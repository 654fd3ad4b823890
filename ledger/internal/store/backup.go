package store

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"io"
	"strings"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/modules"
)

// A backup is its magic line, then fields that each have a uvarint length, then the SHA-256 of all that.
// The fields are the header's three, the number of entries, and for each entry its two packs of one and its blob.
// Version 2 goes on with the SHA-256 and the content of each module, and an empty field. A backup without modules
// is of version 1.
const (
	backupKind  = "docket-backup/"
	backupMagic = backupKind + "v1\n"
	// modulesMagic is as long.
	modulesMagic = backupKind + "v2\n"
	maxField     = 1 << 30
)

// ErrBackup marks input that is not a whole backup.
var ErrBackup = errors.New("the backup cannot be used")

// Header is what a backup holds beside the log.
type Header struct {
	// Erasures lists, as the guard does, those that the entries show and their log lacks.
	Secret, Checkpoint, Erasures []byte
	Entries                      uint64
	// Modules says that modules follow the entries.
	Modules bool
}

// BackupWriter streams a backup.
type BackupWriter struct {
	w       *bufio.Writer
	sum     hash.Hash
	scratch []byte
	modules bool
}

// NewBackupWriter begins a backup. A failed write is reported by a later call.
func NewBackupWriter(w io.Writer, header Header) *BackupWriter {
	b := &BackupWriter{w: bufio.NewWriterSize(w, 256<<10), sum: sha256.New(), modules: header.Modules}
	magic := backupMagic
	if header.Modules {
		magic = modulesMagic
	}
	_ = b.write([]byte(magic))
	_ = b.fields(header.Secret, header.Checkpoint, header.Erasures, number(header.Entries))
	return b
}

func (b *BackupWriter) write(data []byte) error {
	b.sum.Write(data)
	_, err := b.w.Write(data)
	return err
}

func (b *BackupWriter) fields(fields ...[]byte) (err error) {
	for _, field := range fields {
		err = cmp.Or(b.write(number(uint64(len(field)))), b.write(field))
	}
	return err
}

// Add writes the next entry.
func (b *BackupWriter) Add(entry Entry) error {
	var blob []byte
	if entry.isBlob() {
		blob = entry.Payload
	}
	b.scratch = appendEntries(b.scratch[:0], []Entry{entry})
	split := len(b.scratch)
	b.scratch = appendPrivate(b.scratch, []Entry{entry})
	return b.fields(b.scratch[:split], b.scratch[split:], blob)
}

// AddModule writes a module. It comes after the entries, if the header says so.
func (b *BackupWriter) AddModule(wasm []byte) error {
	hash := sha256.Sum256(wasm)
	return b.fields(hash[:], wasm)
}

// Close ends the backup, and leaves the underlying writer open.
func (b *BackupWriter) Close() error {
	if b.modules {
		_ = b.fields(nil)
	}
	_ = b.write(b.sum.Sum(nil))
	return b.w.Flush() // it repeats any earlier failure
}

// BackupReader reads a backup. Nothing that it returns is known to be whole until Close returns nil.
type BackupReader struct {
	Header
	r    *bufio.Reader
	sum  hash.Hash
	next uint64
	err  error
}

// NewBackupReader reads a backup's header.
func NewBackupReader(r io.Reader) (*BackupReader, error) {
	b := &BackupReader{r: bufio.NewReaderSize(r, 256<<10), sum: sha256.New()}
	magic := string(b.bytes(uint64(len(backupMagic))))
	switch {
	case magic == backupMagic:
	case magic == modulesMagic:
		b.Modules = true
	case b.err != nil && !errors.Is(b.err, ErrBackup):
		return nil, b.err
	case b.err == nil && strings.HasPrefix(magic, backupKind):
		return nil, fmt.Errorf("%w: it is of format %q, which needs a newer version of Docket", ErrBackup, strings.TrimSpace(magic))
	default:
		return nil, fmt.Errorf("%w: it is not a Docket backup", ErrBackup)
	}
	b.Secret, b.Checkpoint, b.Erasures = b.field(sha256.BlockSize), b.field(1<<20), b.field(maxField)
	var err error
	if b.Entries, err = parseNumber(b.field(binary.MaxVarintLen64), "size"); err != nil || b.Entries == 0 {
		b.fail("its header is malformed")
	}
	return b, b.err
}

func (b *BackupReader) fail(format string, args ...any) {
	b.err = cmp.Or(b.err, fmt.Errorf("%w: %s", ErrBackup, fmt.Sprintf(format, args...)))
}

func (b *BackupReader) bytes(size uint64) []byte {
	if b.err != nil {
		return nil
	}
	// Memory is taken as the bytes arrive, whatever the length claims.
	data := make([]byte, min(size, 1<<20))
	_, err := io.ReadFull(b.r, data)
	for err == nil && uint64(len(data)) < size {
		have := len(data)
		data = append(data, make([]byte, min(size-uint64(have), uint64(have)))...)
		_, err = io.ReadFull(b.r, data[have:])
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		b.fail("it is cut short")
	}
	if b.err = cmp.Or(b.err, err); b.err != nil {
		return nil
	}
	b.sum.Write(data)
	return data
}

func (b *BackupReader) field(limit uint64) []byte {
	ahead, _ := b.r.Peek(binary.MaxVarintLen64) // a failed read shows in bytes
	size, n := binary.Uvarint(ahead)
	if b.bytes(uint64(cmp.Or(max(n, 0), binary.MaxVarintLen64))); n <= 0 || size > limit {
		b.fail("a length is malformed, after %d events", b.next)
	}
	return b.bytes(size)
}

// Next returns the next entry. There are as many as the header says.
func (b *BackupReader) Next() (Entry, error) {
	const maxPack = event.MaxEnvelopeSize + maxPackedPayload
	public, private, blob := b.field(maxPack), b.field(maxPack), b.field(event.MaxPayloadSize)
	entries, entryErr := parseEntries(nil, b.next, public)
	parts, privateErr := parsePrivate(nil, b.next, 1, private)
	if entryErr != nil || privateErr != nil || len(entries) != 1 {
		b.fail("the event at log index %d is malformed", b.next)
		return Entry{}, b.err
	}
	entry := entries[0]
	if entry.Private = parts[0]; entry.State == event.Present && entry.Payload == nil {
		entry.Payload = blob
	}
	b.next++
	return entry, b.err
}

// ReadModules gives visit each module, once it has checked its hash. It comes after the last entry.
func (b *BackupReader) ReadModules(visit func(wasm []byte) error) error {
	for b.Modules {
		hash := b.field(sha256.Size)
		if len(hash) == 0 {
			break
		}
		wasm := b.field(modules.MaxSize)
		if sum := sha256.Sum256(wasm); !bytes.Equal(sum[:], hash) {
			b.fail("the module %x is damaged", hash)
			break
		}
		if err := visit(wasm); err != nil {
			return err
		}
	}
	return b.err
}

// Close checks that the backup ends where it should, and is unchanged.
func (b *BackupReader) Close() error {
	if want := b.sum.Sum(nil); !bytes.Equal(b.bytes(sha256.Size), want) {
		b.fail("its checksum does not match")
	}
	if _, err := b.r.ReadByte(); !errors.Is(err, io.EOF) {
		b.err = cmp.Or(b.err, err)
		b.fail("other bytes follow its end")
	}
	return b.err
}
