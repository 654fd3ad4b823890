package ledger

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/docket-ledger/docket/ledger/internal/mirror"
	"github.com/docket-ledger/docket/ledger/internal/objects"
)

// MirrorMode says what waits for the mirror.
type MirrorMode string

// The modes of a mirror. Each promises what those before it do.
const (
	// MirrorCopy follows the checkpoints, and holds nothing up.
	MirrorCopy MirrorMode = "copy"
	// MirrorGuard releases no checkpoint before the mirror has it, with all that it covers.
	MirrorGuard MirrorMode = "guard"
	// MirrorDispatch also holds an append with an [event.Dispatch] until the mirror has it.
	MirrorDispatch MirrorMode = "dispatch"
)

// DefaultMaxLag is how many events a mirror that cannot be reached may lack, unless its MaxLag is set.
const DefaultMaxLag = 10_000

// Mirror says where a ledger copies itself. It is the key mirror of config.yaml.
type Mirror struct {
	// To is a folder or s3://BUCKET/PREFIX.
	To string `yaml:"to"`
	// Payloads, if set, is another such place for all that erasure changes, so that To can be under object lock.
	Payloads string `yaml:"payloads,omitempty"`
	// Mode defaults to MirrorGuard for a new ledger, and to the mirror's own in a restore. No signature
	// covers that, so a restore believes no stronger mode than one that is given.
	Mode MirrorMode `yaml:"mode,omitempty"`
	// Endpoint is the URL of the S3 service. It has no default. That of Region is the one
	// in an endpoint of AWS, or else us-east-1.
	Endpoint string `yaml:"endpoint,omitempty"`
	Region   string `yaml:"region,omitempty"`
	// Credentials is a file that sets AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. The default is the environment.
	Credentials string `yaml:"credentials,omitempty"`
	// Role, if set, gets temporary credentials in their place.
	Role MirrorRole `yaml:"role,omitempty"`
	// MaxLag is how many events the mirror may lack while it cannot be reached.
	MaxLag *uint64 `yaml:"max_lag,omitempty"`
}

// MirrorRole names the one service that is asked for a mirror's credentials. Nothing in it has a default.
type MirrorRole struct {
	// From is instance, container, web-identity, or keys to assume a role with the mirror's own credentials.
	From string `yaml:"from,omitempty"`
	// Endpoint is the URL of the metadata service, of the container's agent, or of STS.
	Endpoint string `yaml:"endpoint,omitempty"`
	// ARN is the role that STS is asked for.
	ARN string `yaml:"arn,omitempty"`
	// TokenFile holds the web identity, or the token that a container's agent demands.
	TokenFile string `yaml:"token_file,omitempty"`
}

func (m Mirror) mode() mirror.Mode { return mirror.Mode(cmp.Or(m.Mode, MirrorGuard)) }

// from returns the mirror with its relative paths starting at an absolute dir.
func (m Mirror) from(dir string) Mirror {
	for _, place := range []*string{&m.To, &m.Payloads, &m.Credentials, &m.Role.TokenFile} {
		if *place != "" && !objects.IsURL(*place) {
			*place = filepath.Clean(resolve(dir, *place, ""))
		}
	}
	return m
}

// completedBy fills in what the mirror leaves unset from the config.yaml in dir, if that names the same place.
func (m Mirror) completedBy(configured *Mirror, dir string) *Mirror {
	absolute, _ := filepath.Abs(dir) // the config's check has done the same
	if configured == nil || configured.from(absolute).To != m.To {
		return &m
	}
	c := configured.from(absolute)
	// These two together say whose rights are used, so they never come from two places.
	if m.Credentials == "" && m.Role == (MirrorRole{}) {
		m.Credentials, m.Role = c.Credentials, c.Role
	}
	return &Mirror{
		To: m.To, Payloads: cmp.Or(m.Payloads, c.Payloads), Mode: cmp.Or(m.Mode, MirrorMode(c.mode())), MaxLag: cmp.Or(m.MaxLag, c.MaxLag),
		Endpoint: cmp.Or(m.Endpoint, c.Endpoint), Region: cmp.Or(m.Region, c.Region), Credentials: m.Credentials, Role: m.Role,
	}
}

// believed returns the weaker of the mode that a step states and the one that these settings give, if any.
func (m Mirror) believed(stated mirror.Mode) mirror.Mode {
	if m.Mode != "" && m.mode().Strength() < stated.Strength() {
		return m.mode()
	}
	return stated
}

// open checks the settings of the ledger in dir, and does no I/O.
func (m Mirror) open(dir string, options Options) (remote mirror.Mirror, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return remote, err
	}
	if m = m.from(dir); m.mode().Strength() == 0 {
		return remote, fmt.Errorf("the mirror's mode is copy, guard or dispatch, and not %.40q", m.Mode)
	}
	open := func(address string) (objects.Store, error) {
		if below, err := filepath.Rel(dir, address); err == nil && filepath.IsLocal(below) {
			return nil, fmt.Errorf("the mirror %s must be outside the ledger's folder", address)
		}
		store, err := objects.Open(address, objects.Access{
			Files: options.fs, Endpoint: m.Endpoint, Region: m.Region, Credentials: m.Credentials, Role: objects.Role(m.Role),
		})
		if err != nil {
			return nil, fmt.Errorf("the mirror %q: %w", address, err)
		}
		if options.wrapMirror != nil {
			store = options.wrapMirror(store)
		}
		return store, nil
	}
	remote.Log, err = open(m.To)
	if remote.Payloads = remote.Log; err == nil && m.Payloads != "" {
		remote.Payloads, err = open(m.Payloads)
	}
	return remote, err
}

const (
	claimFile    = "mirror.json" // in the ledger's folder
	bindingFile  = "mirror"      // in the guard's
	knownWriters = 16
)

// claim is what entitles a folder to extend the mirror. A copy of the folder loses it once the other has written.
type claim struct {
	// Writers has the id that this folder last saw at the mirror's tip, and those that it has used since.
	Writers []string `json:"writers"`
	// Fenced is the mirror in which another writer has followed this folder, so that this holds while that is away.
	Fenced string `json:"fenced,omitempty"`
	// Mirrored is how many events the mirror had when a writer under the mode copy last closed, or before a loss.
	Mirrored uint64 `json:"mirrored,omitempty"`
	// Restored is the size of a restored log, until run 0 says so. InDoubt is as in [event.LedgerRestored].
	Restored uint64 `json:"restored,omitempty"`
	InDoubt  bool   `json:"in_doubt,omitempty"`
}

// binding is what the mirror may have promised to whoever restores from it. It is in the guard, so that
// neither a change of config.yaml nor a restored backup can go on behind the mirror's back.
type binding struct {
	To   string      `json:"to"`
	Mode mirror.Mode `json:"mode"`
}

// readJSON leaves value as it is if there is no file. A member that it does not know may be a later version's promise, so it is an error.
func readJSON(files vfs.FS, path string, value any) error {
	text, err := readSmallFile(files, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.DisallowUnknownFields()
		err = cmp.Or(json.Unmarshal(text, new(any)), decoder.Decode(value))
	}
	if err != nil {
		return fmt.Errorf("reading %s: %w", path, err)
	}
	return nil
}

func writeJSON(files vfs.FS, path string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return replaceFile(files, path, append(text, '\n'))
}
