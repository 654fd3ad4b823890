package main

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/docket-ledger/docket/verify"
)

// largeLog fills each log from 1,024 writers, and then reads those of the last round.
func (b *bench) largeLog() error {
	dir := filepath.Join(b.dir, "large")
	defer os.RemoveAll(dir)
	var d *docketLog
	var t *tesseraLog
	rates, err := b.interleaveFor(b.fills,
		filling(b, filepath.Join(dir, "docket"), b.newDocket, &d), filling(b, filepath.Join(dir, "tessera"), b.newTessera(lanes), &t))
	if err != nil {
		return err
	}
	b.atLeast("1,024 writers, "+roughly(b.large)+" events: Tessera", rates[0], rates[1], perSecond, 1.5)
	if err := d.reopen(); err != nil {
		return err
	}
	defer d.Close()
	if err := b.proofsOf(d, t); err != nil {
		return err
	}
	if err := b.sizesOf(d, t); err != nil {
		return err
	}
	if err := b.replaysOf(d, dir); err != nil {
		return err
	}
	return b.verificationsOf(d, t, dir)
}

// filling makes a trial that leaves its log closed, in dir and in last.
func filling[L appender](b *bench, dir string, open func(string) (L, error), last *L) trial {
	return func() (_ float64, err error) {
		if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o700)); err != nil {
			return 0, err
		}
		settle()
		if *last, err = open(dir); err != nil {
			return 0, err
		}
		figure, err := throughput[L](lanes, b.large)(*last)
		return figure, errors.Join(err, (*last).Close())
	}
}

var samplings atomic.Uint64

// sampling makes a trial that reads entries at random. No two draw the same, so that none warms a cache for another.
func sampling(reads, events int, read func(entry) error) trial {
	random := rand.New(rand.NewPCG(samplings.Add(1), 0))
	return func() (float64, error) {
		return medianTime(reads, func(int) error { return read(entry(random.IntN(events))) })
	}
}

func (b *bench) proofsOf(d *docketLog, t *tesseraLog) error {
	times, err := b.interleave(sampling(b.proofs, b.large, d.prove),
		sampling(b.proofs, b.large, func(e entry) error { return t.prove(uint64(e), uint64(b.large)) }))
	if err == nil {
		b.atMost("Inclusion proof at "+roughly(b.large)+": Tessera", times[0], times[1], seconds, 1)
	}
	return err
}

func (b *bench) sizesOf(d *docketLog, t *tesseraLog) error {
	docket, docketErr := folderSize(d.dir)
	tessera, tesseraErr := folderSize(t.files.Root)
	b.atMost("Bytes on disk: Tessera", docket/float64(b.large), tessera/float64(b.large), bytesPerEvent, 1)
	return errors.Join(docketErr, tesseraErr)
}

// folderSize leaves out Tessera's partial tiles, nearly all of which its garbage collector removes in time.
func folderSize(dir string) (size float64, err error) {
	err = filepath.WalkDir(dir, func(path string, file fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case file.IsDir() && strings.HasSuffix(path, ".p"):
			return filepath.SkipDir
		case file.IsDir():
			return nil
		}
		info, err := file.Info()
		if err == nil {
			size += float64(info.Size())
		} else if errors.Is(err, fs.ErrNotExist) { // compacted meanwhile
			return nil
		}
		return err
	})
	return size, err
}

func (b *bench) replaysOf(d *docketLog, dir string) error {
	s, err := newSQLite(dir)
	if err != nil {
		return err
	}
	defer s.Close()
	if err := fill(s, lanes, 0, b.large); err != nil {
		return err
	}
	times, err := b.interleave(sampling(b.replays, b.large, s.replay),
		sampling(b.replays, b.large, d.replay), sampling(b.replays, b.large, d.replayWithPayloads))
	if err != nil {
		return err
	}
	b.atMost("Replay of a 100-event run at "+roughly(b.large)+": SQLite", times[1], times[0], seconds, 3)
	b.atMost("The same with its payloads: SQLite", times[2], times[0], seconds, 3)
	return nil
}

func (b *bench) verificationsOf(d *docketLog, t *tesseraLog, dir string) error {
	observed, err := exportAll(b.ctx, d.Ledger, filepath.Join(dir, "observed.capsule"))
	if err != nil {
		return err
	}
	governed, err := b.exportGoverned(dir)
	if err != nil {
		return err
	}
	rates, err := b.interleave(func() (float64, error) { return rate(b.large, t.check) },
		observed.verification(verify.NotJudged), governed.verification(verify.LawfulAsDeclared))
	if err != nil {
		return err
	}
	b.atLeast("Verification of "+roughly(observed.events)+" events: Tessera's fsck", rates[1], rates[0], perSecond, 0.3)
	b.atLeast("The same of "+roughly(governed.events)+" governed events, policy included: Tessera's fsck", rates[2], rates[0], perSecond, 0.3)
	return nil
}
