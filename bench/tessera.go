package main

import (
	"context"
	"crypto/rand"
	"runtime"
	"time"

	"github.com/transparency-dev/formats/log"
	"github.com/transparency-dev/merkle/rfc6962"
	"github.com/transparency-dev/tessera"
	"github.com/transparency-dev/tessera/api"
	"github.com/transparency-dev/tessera/client"
	"github.com/transparency-dev/tessera/fsck"
	"github.com/transparency-dev/tessera/storage/posix"
	"golang.org/x/mod/sumdb/note"
)

const (
	tesseraOrigin = "bench"
	// The least that the POSIX driver accepts.
	tesseraCheckpointInterval = 100 * time.Millisecond
	// Long enough that a batch is always flushed for being full.
	tesseraBatchAge = 50 * time.Millisecond
)

// tesseraLog is Tessera's POSIX driver, without deduplication or any index.
type tesseraLog struct {
	ctx      context.Context
	stop     context.CancelFunc
	shutdown func(context.Context) error
	appender *tessera.Appender
	awaiter  *tessera.PublicationAwaiter
	files    client.FileFetcher
	verifier note.Verifier
}

// newTessera returns a way to open logs that flush at that many entries.
func (b *bench) newTessera(batch int) func(string) (*tesseraLog, error) {
	return func(dir string) (*tesseraLog, error) {
		t := &tesseraLog{files: client.FileFetcher{Root: dir}}
		private, public, err := note.GenerateKey(rand.Reader, tesseraOrigin)
		if err != nil {
			return nil, err
		}
		signer, err := note.NewSigner(private)
		if err != nil {
			return nil, err
		}
		if t.verifier, err = note.NewVerifier(public); err != nil {
			return nil, err
		}
		t.ctx, t.stop = context.WithCancel(b.ctx)
		driver, err := posix.New(t.ctx, posix.Config{Path: dir})
		if err != nil {
			return nil, err
		}
		options := tessera.NewAppendOptions().WithCheckpointSigner(signer).WithCheckpointInterval(tesseraCheckpointInterval).
			WithBatching(uint(batch), tesseraBatchAge).WithGarbageCollectionInterval(0)
		t.appender, t.shutdown, _, err = tessera.NewAppender(t.ctx, driver, options)
		return t, err
	}
}

func (t *tesseraLog) add(e entry) tessera.IndexFuture {
	return t.appender.Add(t.ctx, tessera.NewEntry(e.payload()))
}

func (t *tesseraLog) append(e entry) error {
	_, err := t.add(e)()
	return err
}

func (t *tesseraLog) appendBatch(first entry) error {
	futures := make([]tessera.IndexFuture, batchSize)
	for i := range futures {
		futures[i] = t.add(first + entry(i))
	}
	for _, future := range futures {
		if _, err := future(); err != nil {
			return err
		}
	}
	return nil
}

// appendAndProve waits for a signed checkpoint that covers the entry, and proves it there.
func (t *tesseraLog) appendAndProve(e entry) error {
	if t.awaiter == nil {
		t.awaiter = tessera.NewPublicationAwaiter(t.ctx, t.files.ReadCheckpoint, time.Millisecond)
	}
	index, signed, err := t.awaiter.Await(t.ctx, t.add(e))
	if err != nil {
		return err
	}
	var checkpoint log.Checkpoint
	if _, err := checkpoint.Unmarshal(signed); err != nil {
		return err
	}
	return t.prove(index.Index, checkpoint.Size)
}

// prove uses a new builder for each proof, as a builder keeps every tile that it has read.
func (t *tesseraLog) prove(index, size uint64) error {
	builder, err := client.NewProofBuilder(context.Background(), size, t.files.ReadTile)
	if err == nil {
		_, err = builder.InclusionProof(context.Background(), index)
	}
	return err
}

// check is Tessera's fsck, on all cores.
func (t *tesseraLog) check() error {
	return fsck.New(tesseraOrigin, t.verifier, t.files, hashBundle, fsck.Opts{N: uint(runtime.NumCPU())}).Check(context.Background())
}

func hashBundle(data []byte) ([][]byte, error) {
	var bundle api.EntryBundle
	err := bundle.UnmarshalText(data)
	hashes := make([][]byte, len(bundle.Entries))
	for i, data := range bundle.Entries {
		hashes[i] = rfc6962.DefaultHasher.HashLeaf(data)
	}
	return hashes, err
}

func (t *tesseraLog) Close() error {
	defer t.stop()
	return t.shutdown(t.ctx)
}
