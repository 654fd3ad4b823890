package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/ledger/internal/vouch"
	"github.com/docket-ledger/docket/merkle"
	"github.com/docket-ledger/docket/verify"
)

// DefaultMaxUnsigned is how many events may wait for a key that cannot sign, unless config.yaml has max_unsigned.
const DefaultMaxUnsigned = 10_000

const (
	// partingPatience is how long Close waits for witnesses and timestamps.
	partingPatience = 2 * time.Second
	vouchedFile     = "vouched"
)

var errKeyLost = fmt.Errorf("%w: it is lost", ErrUnsigned)

// signingConfig is the part of config.yaml that is about keys, witnesses and timestamps.
type signingConfig struct {
	MaxUnsigned  *uint64  `yaml:"max_unsigned,omitempty"`
	Revoked      []string `yaml:"revoked,omitempty"`
	vouch.Config `yaml:",inline"`
}

// signing is where a ledger's signatures come from, its own and other people's.
type signing struct {
	files        vfs.FS
	dir, keyFile string
	revoked      []string
	maxUnsigned  uint64
	panel        *vouch.Panel
	offline      bool
	// passphrase is known to be that of the key file, and kept for the next one. Rotations take turns.
	passphrase    []byte
	askPassphrase func() ([]byte, error)

	// handover is held by a rotation, and shared by the appends of all runs but 0.
	handover sync.RWMutex
	wait     *keyWait
}

func (s *signing) witnessKeyFile() string { return filepath.Join(s.dir, witnessKeyFile) }

func (l *local) configureSigning(dir string, config config, options Options) (err error) {
	s, c := &l.signing, cmp.Or(config.Signing, &signingConfig{})
	s.files, s.dir, s.keyFile, s.offline = options.fs, dir, config.keyFile(dir), options.Offline
	s.askPassphrase, s.wait = options.Passphrase, newKeyWait(l.closed)
	s.revoked, s.maxUnsigned = c.Revoked, *cmp.Or(c.MaxUnsigned, new(uint64(DefaultMaxUnsigned)))
	s.panel, err = vouch.New(c.Config, panelLog{l}, func(path string) ([]byte, error) { return readSmallFile(options.fs, resolve(dir, path, "")) })
	// A store that has lost events may have lost the rotation too, and must still be readable.
	if err == nil && l.Status().Fault == nil {
		err = l.checkRevoked()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", filepath.Join(dir, configFile), err)
	}
	return nil
}

// signNote signs with the current key.
func (l *local) signNote(ctx context.Context, checkpoint verify.Checkpoint) ([]byte, error) {
	ring := l.keys.Load()
	if ring.log == nil {
		return nil, errKeyLost
	}
	note, err := l.signing.wait.awaitInTurn(ctx, func() ([]byte, error) {
		annex := verify.Annex{Rotations: ring.rotations}
		if ring.witness != nil {
			return ring.log.Sign(checkpoint, annex, ring.witness)
		}
		return ring.log.Sign(checkpoint, annex)
	})
	if err != nil && !errors.Is(err, ctx.Err()) {
		return nil, fmt.Errorf("%w: %w", ErrUnsigned, err)
	}
	return note, err
}

// checkLag refuses events that would take the log too far past a checkpoint that cannot be renewed. A slow signer is no reason.
func (l *local) checkLag(events int) error {
	fault := l.checkpoints.fault.Load()
	if fault == nil || errors.Is(*fault, ErrMirror) { // that has a limit of its own
		return nil
	}
	if status := l.Status(); status.Size-status.Signed+uint64(events) > l.signing.maxUnsigned {
		return fmt.Errorf("%w: %d are, and the limit is %d: %w", ErrLag, status.Size-status.Signed, l.signing.maxUnsigned, *fault)
	}
	return nil
}

// provable returns the size that evidence can cover. A read-only ledger cannot sign, and has its latest checkpoint only.
func (l *local) provable(ctx context.Context) uint64 {
	if latest := l.checkpoints.latest.Load(); l.visitorOf(ctx).readOnly && latest != nil {
		return latest.Size
	}
	return l.store.Size()
}

// vouched is cover for evidence: under the current key, and with the configured witnesses' quorum and a timestamp.
func (l *local) vouched(ctx context.Context, size uint64) (*signedCheckpoint, error) {
	caller := l.visitorOf(ctx)
	if caller.pinned != nil {
		return caller.pinned, nil
	}
	size = max(size, min(l.keys.Load().least(), l.provable(ctx)))
	checkpoint, err := l.cover(ctx, size)
	if err != nil || l.signing.panel.Empty() {
		return checkpoint, err
	}
	var signed vouch.Signed
	if caller.offline {
		signed, err = l.signing.panel.AtHand()
	} else {
		signed, err = l.signing.panel.Await(ctx, size)
	}
	return &signedCheckpoint{signed.Checkpoint, signed.Note}, err
}

func (s *signing) asksOthers() bool { return !s.offline && !s.panel.Empty() }

func (l *local) vouchInBackground() { l.signing.panel.Follow(l.untilClosed()) }

// vouchOnClose gets the last checkpoint vouched for while it is fresh. Whatever is missing, the next export asks for.
func (l *local) vouchOnClose() {
	ctx, cancel := context.WithTimeout(context.Background(), partingPatience)
	defer cancel()
	l.signing.panel.Try(ctx)
}

// panelLog shows a ledger to its witnesses and timestamp authorities.
type panelLog struct{ *local }

func (l panelLog) Latest() vouch.Signed {
	latest := cmp.Or(l.checkpoints.latest.Load(), &signedCheckpoint{})
	return vouch.Signed{Checkpoint: latest.Checkpoint, Note: latest.note}
}

func (l panelLog) Tree(size uint64) merkle.Tree {
	return merkle.Tree{Size: size, Tiles: l.store.Tree().Tiles}
}

func (l panelLog) Trust() string { return l.keys.Load().trustFile() }

func (l panelLog) Keep(note []byte) {
	_ = replaceFile(l.signing.files, filepath.Join(l.signing.dir, vouchedFile), note)
}

func (l panelLog) Kept() []byte {
	note, _ := readSmallFile(l.signing.files, filepath.Join(l.signing.dir, vouchedFile))
	return note
}

// withRotations gives a kept checkpoint its rotations back, if it has lost its annex.
func (l *local) withRotations(checkpoint *signedCheckpoint) *signedCheckpoint {
	plain, annex, err := verify.DetachAnnex(checkpoint.note)
	if err != nil || len(plain) < len(checkpoint.note) {
		return checkpoint
	}
	annex.Rotations = slices.DeleteFunc(slices.Clone(l.keys.Load().rotations), func(r event.KeyRotated) bool { return r.Size >= checkpoint.Size })
	if note, err := annex.Attach(plain); err == nil {
		return &signedCheckpoint{checkpoint.Checkpoint, note}
	}
	return checkpoint
}

// withoutAttestation is for a note that becomes public or permanent, since an attestation identifies the machine.
func withoutAttestation(note []byte) []byte {
	plain, annex, err := verify.DetachAnnex(note)
	if annex.Attestation = nil; err == nil {
		plain, err = annex.Attach(plain)
	}
	if err != nil {
		return note
	}
	return plain
}

// citable returns a checkpoint in a form that fits an envelope.
func citable(note []byte) string {
	if plain, _, err := verify.DetachAnnex(note); err == nil && len(note) > event.MaxEnvelopeSize/2 {
		return string(plain)
	}
	return string(withoutAttestation(note))
}
