// Package objects keeps named files in a folder or in an S3 bucket, behind one interface.
package objects

import (
	"context"
	"errors"
	"iter"
	"net/http"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// The answers that are not failures of the store.
var (
	ErrExists   = errors.New("it exists already")
	ErrMissing  = errors.New("it is missing")
	ErrTooLarge = errors.New("it is larger than the format allows")
	// ErrUnerasable and ErrUnconditional come with their cause.
	ErrUnerasable    = errors.New("nothing in it could be erased")
	ErrUnconditional = errors.New("the store lacks conditional writes, and refuses If-None-Match")
)

// Store is safe for concurrent use. Names have slashes. An object appears whole or not at all, and a write
// that returns nil is durable. After any other error than those above, the write may still take effect.
type Store interface {
	// Prepare makes the store ready for names below the given top folders. Nothing else creates those,
	// so that a volume that is not mounted is a failure, and not an empty store.
	Prepare(ctx context.Context, folders ...string) error
	// Create writes an object unless there is one. Then it returns ErrExists, and that one is durable.
	Create(ctx context.Context, name string, content []byte) error
	// Replace writes an object, and destroys every earlier version of it.
	Replace(ctx context.Context, name string, content []byte) error
	// Remove destroys every version of an object, if it has any.
	Remove(ctx context.Context, name string) error
	// Get reads an object of up to limit bytes.
	Get(ctx context.Context, name string, limit int) ([]byte, error)
	// Exists reports whether Get would find an object.
	Exists(ctx context.Context, name string) (bool, error)
	// List yields in order the names in a top folder that sort after the given one.
	List(ctx context.Context, folder, after string) iter.Seq2[string, error]
	// Superseded returns in order the names in a top folder that have a version which Get does not return.
	Superseded(ctx context.Context, folder string) ([]string, error)
	// CheckErasable returns ErrUnerasable if Replace and Remove will be refused. It may try them on the scratch name.
	CheckErasable(ctx context.Context, scratch string) error
}

// Access says how to reach a store.
type Access struct {
	Files vfs.FS
	// Endpoint is the URL of the S3 service. Credentials is a file; without one they come from the environment.
	Endpoint, Region, Credentials string
	Role                          Role

	transport http.RoundTripper // in place of the network
}

const scheme = "s3://"

// IsURL reports whether an address is anything but a folder's.
func IsURL(address string) bool { return strings.Contains(address, "://") }

// Open checks an address, and does no I/O.
func Open(address string, access Access) (Store, error) {
	switch {
	case strings.HasPrefix(address, scheme):
		return openBucket(address, access)
	case address == "" || IsURL(address):
		return nil, errors.New("an address is a folder or s3://BUCKET/PREFIX")
	}
	return &folder{files: access.Files, root: address}, nil
}
