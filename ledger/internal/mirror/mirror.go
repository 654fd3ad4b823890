// Package mirror keeps a copy of a log as plain files, in the layout that SPEC.md describes.
//
// The copy grows by numbered steps. A step is a small file that holds a checkpoint and names the files
// with the events up to it. It is written last, and only if its number is free, so of two writers one
// gets the step and the other learns that it must stop. All other names hold a hash of their content or
// the id of their writer, so what the loser has written is in nobody's way.
package mirror

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/docket-ledger/docket/ledger/internal/objects"
)

// The errors that the ledger passes on.
var (
	ErrFailed = errors.New("the mirror cannot be reached")
	ErrUnfit  = errors.New("the mirror cannot be used")
	ErrFenced = errors.New("another writer has taken the ledger over")
)

func unfit(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrUnfit, fmt.Sprintf(format, args...))
}

// failed types an error of the store. It drops the cause's own type: a request that timed out must not pass for the end of a caller's context.
func failed(name string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, objects.ErrMissing), errors.Is(err, objects.ErrTooLarge),
		errors.Is(err, objects.ErrUnerasable), errors.Is(err, objects.ErrUnconditional):
		return fmt.Errorf("%w: %s: %w", ErrUnfit, name, err)
	}
	return fmt.Errorf("%w: %s: %v", ErrFailed, name, err) //nolint:errorlint // see above
}

// Mirror is where the files are. Payloads holds those that erasure changes, and may be the same store as Log.
type Mirror struct {
	Log, Payloads objects.Store
}

// FormatFile tells a mirror from any other folder.
const FormatFile = "docket-mirror"

const (
	format          = "docket-mirror/v1\n"
	stepsFolder     = "steps"
	envelopesFolder = "envelopes"
	tilesFolder     = "tiles"
	modulesFolder   = "modules"
	payloadsFolder  = "payloads"
	secretFile      = payloadsFolder + "/secret"
	scratchFile     = payloadsFolder + "/scratch"
)

// numbered spreads the steps over folders of 10,000.
func numbered(folder string, step uint64) string {
	return fmt.Sprintf("%s/%012d/%04d", folder, step/10_000, step%10_000)
}

// numberOf returns the step that a name in the folder begins with, and the rest of the name.
func numberOf(folder, name string) (step uint64, rest string, ok bool) {
	length := len(numbered(folder, 0))
	if len(name) < length {
		return 0, "", false
	}
	step, err := strconv.ParseUint(strings.ReplaceAll(name[len(folder):length], "/", ""), 10, 53)
	return step, name[length:], err == nil && numbered(folder, step) == name[:length]
}

// payloadFile is the name of a segment's payloads. It holds no hash, which would outlive an erasure.
type payloadFile struct {
	step, first, end uint64
	writer           string
}

func (p payloadFile) String() string {
	return fmt.Sprintf("%s-%d-%d-%s", numbered(payloadsFolder, p.step), p.first, p.end, p.writer)
}

func parsePayloadFile(name string) (p payloadFile, ok bool) {
	step, rest, ok := numberOf(payloadsFolder, name)
	p.step = step
	_, err := fmt.Sscanf(rest, "-%d-%d-%s", &p.first, &p.end, &p.writer)
	return p, ok && err == nil && isWriter(p.writer) && p.first < p.end && p.String() == name
}

// exists reports whether there is a mirror, and refuses one of another format.
func (m Mirror) exists(ctx context.Context) (bool, error) {
	content, err := m.Log.Get(ctx, FormatFile, 1<<10)
	switch {
	case errors.Is(err, objects.ErrMissing):
		return false, nil
	case err != nil:
		return false, failed(FormatFile, err)
	case string(content) != format:
		return false, unfit("it is of the format %.40q, which this version of Docket does not know", content)
	}
	return true, nil
}

// Prepare readies a place for a writer. If it is to fence, it shows that the store refuses a second write of one name.
func (m Mirror) Prepare(ctx context.Context, empty, fences bool) error {
	if empty {
		if err := m.Payloads.CheckErasable(ctx, scratchFile); err != nil {
			return failed("the bucket for payloads", err)
		}
		if err := errors.Join(m.Log.Prepare(ctx, stepsFolder, envelopesFolder, tilesFolder), m.Payloads.Prepare(ctx, payloadsFolder)); err != nil {
			return failed("its folders", err)
		}
		if err := create(ctx, m.Log, FormatFile, []byte(format)); err != nil {
			return err
		}
	}
	if !fences {
		return nil
	}
	switch err := m.Log.Create(ctx, FormatFile, []byte(format)); {
	case err == nil:
		return unfit("its store overwrites a file in spite of If-None-Match, so it could not stop a second writer, and serves in the mode copy only")
	case !errors.Is(err, objects.ErrExists):
		return failed(FormatFile, err)
	}
	return nil
}

// create writes a file whose name only this content, or this writer's earlier attempt, can have taken.
func create(ctx context.Context, store objects.Store, name string, content []byte) error {
	if err := store.Create(ctx, name, content); !errors.Is(err, objects.ErrExists) {
		return failed(name, err)
	}
	return nil
}

// CheckVacant refuses a place that a new ledger cannot have, and prepares it otherwise.
func (m Mirror) CheckVacant(ctx context.Context, fences bool) error {
	tip, err := m.Tip(ctx)
	if err != nil {
		return err
	}
	if tip.Steps > 0 {
		return unfit("it holds a ledger already")
	}
	if _, err := m.Payloads.Get(ctx, secretFile, maxSecretFile); err == nil {
		return unfit("the place for its payloads is another mirror's")
	} else if !errors.Is(err, objects.ErrMissing) {
		return failed(secretFile, err)
	}
	return m.Prepare(ctx, true, fences)
}
