// Package modules says where a ledger's folder keeps the sandbox's modules. The sandbox puts them there, and
// backups and mirrors copy them.
package modules

import (
	"strings"

	"github.com/docket-ledger/docket/event"
)

const (
	// Folder is in the ledger's folder.
	Folder = "modules"
	// MaxSize bounds a module's bytes.
	MaxSize = 128 << 20

	suffix = ".wasm"
)

// FileName returns the name of the module that has this SHA-256.
func FileName(hash event.Hash) string { return hash.String() + suffix }

// ParseFileName reports false for a file that is no module's.
func ParseFileName(name string) (hash event.Hash, ok bool) {
	err := hash.UnmarshalText([]byte(strings.TrimSuffix(name, suffix)))
	return hash, err == nil && FileName(hash) == name
}
