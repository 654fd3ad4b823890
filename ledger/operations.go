package ledger

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/certificate"
	"github.com/docket-ledger/docket/signer"
	"github.com/docket-ledger/docket/signer/tpm"
)

// The arguments and results of operations.
type (
	none      struct{}
	place     struct{ Run, Seq uint64 }
	period    struct{ Since, Until time.Time }
	interval  struct{ Begin, End uint64 }
	retaining struct {
		Period time.Duration
		Reason string
	}
	// rotation is a NewKey that is not the caller's own.
	rotation struct {
		Type         signer.Algorithm
		Passphrase   []byte
		TPM          *tpm.Setup
		Certificates [][]byte
	}
)

var (
	opStatus    = defineFact("status", (*local).standing)
	opKeys      = defineFact("keys", (*local).Keys)
	opTrustFile = defineFact("trust-file", (*local).TrustFile)
	opHolds     = defineFact("holds", (*local).Holds)
	opRetention = defineFact("retention", (*local).Retention)
	opKeyFile   = defineFact("key-file", func(l *local) string { return absolute(l.KeyFile()) })

	opWitnessKey = define("witness-key", reads, func(_ context.Context, v visit, _ none) (string, error) { return v.WitnessKey() })
	opHead       = define("head", reads, func(_ context.Context, v visit, run uint64) (event.Head, error) { return v.Head(run) })
	opRunNamed   = define("run-named", reads, func(_ context.Context, v visit, name string) (uint64, error) { return v.RunNamed(name) })
	opRunStarted = define("run-started", reads, func(_ context.Context, v visit, key string) (uint64, error) { return v.RunStartedWith(key) })
	opHasSubject = define("has-subject", reads, func(_ context.Context, v visit, a runText) (bool, error) { return v.HasSubject(a.Run, a.Text) })
	opEvent      = define("event", reads, func(_ context.Context, v visit, a place) (wireEvent, error) {
		e, err := v.Event(a.Run, a.Seq)
		return wireEventOf(entryOf(e)), err
	})
	opInterval = define("interval", reads, func(_ context.Context, v visit, a period) (i interval, err error) {
		i.Begin, i.End, err = v.Interval(a.Since, a.Until)
		return i, err
	})

	opCheck       = define("check", reads, func(ctx context.Context, v visit, _ none) (Checked, error) { return v.Check(ctx) })
	opCheckpoint  = define("checkpoint", reads, func(ctx context.Context, v visit, _ none) ([]byte, error) { return v.Checkpoint(ctx) })
	opAnchor      = define("anchor", reads, func(ctx context.Context, v visit, size uint64) ([]byte, error) { return v.Anchor(ctx, size) })
	opReceipt     = define("receipt", reads, func(ctx context.Context, v visit, a place) ([]byte, error) { return v.Receipt(ctx, a.Run, a.Seq) })
	opCOSEReceipt = define("cose-receipt", reads, func(ctx context.Context, v visit, a place) ([]byte, error) { return v.COSEReceipt(ctx, a.Run, a.Seq) })
	opTiles       = define("tiles", reads, func(ctx context.Context, v visit, dir string) (Published, error) { return v.ExportTiles(ctx, dir) })
	opCover       = define("cover", reads, func(ctx context.Context, v visit, _ none) (none, error) {
		if v.store.Failure() != nil {
			return none{}, nil // as in the holder's own Close
		}
		_, err := v.cover(ctx, v.store.Size())
		return none{}, err
	})

	opPlanErasure = define("plan-erasure", reads, func(ctx context.Context, v visit, a Erasure) ([]Erased, error) {
		a.DryRun = true
		return v.Erase(ctx, a)
	})
	opErase     = defineAct("erase", func(ctx context.Context, v visit, a Erasure) ([]Erased, error) { return v.Erase(ctx, a) })
	opEraseLate = defineAct("erase-late", func(ctx context.Context, v visit, run uint64) (none, error) {
		return none{}, v.eraseLate(ctx, run)
	})
	opHold    = defineAct("hold", func(ctx context.Context, v visit, a runText) (none, error) { return none{}, v.Hold(ctx, a.Run, a.Text) })
	opRelease = defineAct("release", func(ctx context.Context, v visit, a runText) (none, error) {
		return none{}, v.Release(ctx, a.Run, a.Text)
	})
	opRetain = defineAct("retain", func(ctx context.Context, v visit, a retaining) (none, error) {
		return none{}, v.SetRetention(ctx, a.Period, a.Reason)
	})
	opRotate = define("rotate", decides, func(ctx context.Context, v visit, a rotation) (Rotated, error) {
		next, err := a.newKey()
		if err != nil {
			return Rotated{}, err
		}
		rotated, err := v.Rotate(ctx, next)
		rotated.File, rotated.OldFile = absolute(rotated.File), absolute(rotated.OldFile)
		return rotated, err
	})
)

// defineFact defines an operation that cannot fail in the holder's process.
func defineFact[R any](name string, read func(*local) R) method[none, R] {
	return define(name, reads, func(_ context.Context, v visit, _ none) (R, error) { return read(v.local), nil })
}

// absolute returns a path that means the same in another process.
func absolute(path string) string {
	if full, err := filepath.Abs(path); path != "" && err == nil {
		return full
	}
	return path
}

func rotationTo(next NewKey) (rotation, error) {
	if next.Key != nil {
		return rotation{}, errors.New("another process holds the ledger, and cannot sign with a key that this one keeps")
	}
	r := rotation{Type: next.Type, Passphrase: next.Passphrase}
	if next.TPM != nil {
		setup := *next.TPM
		for _, given := range setup.Certificates {
			r.Certificates = append(r.Certificates, given.Raw)
		}
		setup.Path, setup.Certificates = absolute(setup.Path), nil
		r.TPM = &setup
	}
	return r, nil
}

func (r rotation) newKey() (NewKey, error) {
	next := NewKey{Type: r.Type, Passphrase: r.Passphrase}
	if r.TPM == nil {
		return next, nil
	}
	next.TPM = new(*r.TPM)
	for _, raw := range r.Certificates {
		parsed, err := certificate.Parse(raw)
		if err != nil {
			return NewKey{}, err
		}
		next.TPM.Certificates = append(next.TPM.Certificates, parsed)
	}
	return next, nil
}
