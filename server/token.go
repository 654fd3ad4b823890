package server

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/output"
)

// Role is what a token may do.
type Role string

// The roles of a token.
const (
	Write Role = "write" // starts runs, and drives and reads those of its own name
	Read  Role = "read"  // reads everything, and changes nothing
	Admin Role = "admin" // both, and erases, holds and backs up
)

// DefaultTokenName is that of a token which was given none. It owns the runs from before tokens had names.
const DefaultTokenName = "default"

// Token is what is known of a bearer token. The token itself is kept nowhere.
type Token struct {
	// ID is the start of its hash.
	ID string `json:"id"`
	// Name says whose runs a write token reaches. Tokens may share one.
	Name    string    `json:"name"`
	Role    Role      `json:"role"`
	Tenant  string    `json:"tenant"`
	Note    string    `json:"note,omitempty"`
	Created time.Time `json:"created"`
}

type storedToken struct {
	Token
	Hash event.Hash `json:"sha256"`
}

const (
	tokenPrefix = "dkt_"
	idBytes     = 6
)

var tokenID = regexp.MustCompile(`^[0-9a-f]{12}$`)

// ErrNoToken says that there is no such token, or no longer.
var ErrNoToken = errors.New("there is no such token")

// Tokens is a folder with a file for each token. A change by any process counts from the next request on.
type Tokens struct {
	dir   string
	known sync.Map // by id, of knownToken
}

type knownToken struct {
	storedToken
	file os.FileInfo
}

// TokensIn returns the tokens of the server whose folder is dir.
func TokensIn(dir string) *Tokens { return &Tokens{dir: filepath.Join(dir, "tokens")} }

func (t *Tokens) path(id string) string { return filepath.Join(t.dir, id+".json") }

// Create makes a token for a role and a tenant, and returns it for the only time.
func (t *Tokens) Create(role Role, tenant, note string) (secret string, _ Token, _ error) {
	return t.CreateNamed(DefaultTokenName, role, tenant, note)
}

// CreateNamed is Create for a token with a name.
func (t *Tokens) CreateNamed(name string, role Role, tenant, note string) (secret string, _ Token, _ error) {
	if err := checkName("token", name); err != nil {
		return "", Token{}, err
	}
	if !slices.Contains(anyRole, role) {
		return "", Token{}, fmt.Errorf("a role is write, read or admin, and not %.40q", role)
	}
	if err := checkName("tenant", tenant); err != nil {
		return "", Token{}, err
	}
	if err := event.CheckName(cmp.Or(note, "none")); err != nil {
		return "", Token{}, fmt.Errorf("the note: %w", err)
	}
	// With 128 random bits, a slow hash would add nothing.
	secret = tokenPrefix + rand.Text()
	stored := storedToken{Hash: sha256.Sum256([]byte(secret))}
	stored.Token = Token{hex.EncodeToString(stored.Hash[:idBytes]), name, role, tenant, note, time.Now().UTC().Truncate(time.Second)}
	text, err := json.Marshal(stored)
	if err := cmp.Or(err, os.MkdirAll(t.dir, 0o700)); err != nil {
		return "", Token{}, err
	}
	if err := cmp.Or(output.SaveFile(t.path(stored.ID), append(text, '\n')), syncFolder(t.dir), syncFolder(filepath.Dir(t.dir))); err != nil {
		return "", Token{}, err
	}
	return secret, stored.Token, nil
}

// List returns the tokens, oldest first. If some cannot be read, the error comes with the others.
func (t *Tokens) List() (tokens []Token, failed error) {
	entries, err := os.ReadDir(t.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if id, named := strings.CutSuffix(entry.Name(), ".json"); named && tokenID.MatchString(id) {
			if stored, err := t.load(id); err == nil {
				tokens = append(tokens, stored.Token)
			} else if !errors.Is(err, ErrNoToken) {
				failed = errors.Join(failed, err)
			}
		}
	}
	slices.SortStableFunc(tokens, func(a, b Token) int { return a.Created.Compare(b.Created) })
	return tokens, failed
}

// Revoke ends a token, given by its id or itself, and returns its id.
func (t *Tokens) Revoke(idOrToken string) (id string, _ error) {
	if id = idOrToken; strings.HasPrefix(id, tokenPrefix) {
		hash := sha256.Sum256([]byte(id))
		id = hex.EncodeToString(hash[:idBytes])
	}
	if !tokenID.MatchString(id) {
		return "", ErrNoToken
	}
	if err := os.Remove(t.path(id)); errors.Is(err, fs.ErrNotExist) {
		return "", ErrNoToken
	} else if err != nil {
		return "", err
	}
	return id, syncFolder(t.dir)
}

// syncFolder keeps a crash from bringing a revoked token back.
func syncFolder(dir string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return cmp.Or(folder.Sync(), folder.Close())
}

// check looks a token up by its hash, so the time that it takes tells nothing of any token.
func (t *Tokens) check(secret string) (Token, error) {
	hash := sha256.Sum256([]byte(secret))
	stored, err := t.load(hex.EncodeToString(hash[:idBytes]))
	if err == nil && subtle.ConstantTimeCompare(hash[:], stored.Hash[:]) != 1 {
		return Token{}, ErrNoToken
	}
	return stored.Token, err
}

func (t *Tokens) load(id string) (storedToken, error) {
	path := t.path(id)
	file, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		t.known.Delete(id)
		return storedToken{}, ErrNoToken
	} else if err != nil {
		return storedToken{}, err
	}
	if value, found := t.known.Load(id); found {
		if known, _ := value.(knownToken); known.file.ModTime().Equal(file.ModTime()) && known.file.Size() == file.Size() {
			return known.storedToken, nil
		}
	}
	var stored storedToken
	text, err := output.ReadSmallFile(path)
	if err == nil {
		err = decodeStrictly(text, &stored)
	}
	if err != nil {
		return storedToken{}, fmt.Errorf("the token in %s cannot be read: %s", path, err.Error())
	}
	stored.ID, stored.Name = id, cmp.Or(stored.Name, DefaultTokenName)
	t.known.Store(id, knownToken{stored, file})
	return stored, nil
}
