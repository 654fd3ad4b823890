package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/ledger"
	"github.com/docket-ledger/docket/server"
)

const tenantsFile = "tenants.yaml"

type tenantEntry struct {
	Dir    string `yaml:"dir"`
	Policy string `yaml:"policy"`
}

// tenants returns the ledger of --dir as the default tenant, if there is one, and those that its tenants.yaml lists.
func (a *app) tenants() (map[string]tenantEntry, error) {
	path, tenants := filepath.Join(a.dir, tenantsFile), map[string]tenantEntry{}
	text, err := output.ReadSmallFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var listed map[string]tenantEntry
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	if err = decoder.Decode(&listed); err == nil && !errors.Is(decoder.Decode(new(any)), io.EOF) {
		err = errors.New("it has more than one document")
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, hinted{fmt.Errorf("%s: %w", path, err), "each line is like: acme: {dir: ledgers/acme, policy: acme.yaml}"}
	}
	beside := func(path string) string {
		if path == "" || filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(a.dir, path)
	}
	for name, entry := range listed {
		if entry.Dir == "" || name == server.DefaultTenant {
			return nil, fmt.Errorf("%s: the tenant %.80q needs a dir, and a name other than %s, which is the ledger of --dir", path, name, server.DefaultTenant)
		}
		tenants[name] = tenantEntry{beside(entry.Dir), beside(entry.Policy)}
	}
	if err := checkIsLedger(a.dir); err == nil {
		tenants[server.DefaultTenant] = tenantEntry{Dir: a.dir}
	} else if len(tenants) == 0 || !errors.Is(err, ledger.ErrNoLedger) {
		return nil, err
	}
	return tenants, nil
}

// checkIsLedger looks without opening, which would read the log and may ask another process.
func checkIsLedger(dir string) error {
	_, err := os.Stat(filepath.Join(dir, "store"))
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w in %s", ledger.ErrNoLedger, dir)
	}
	return err
}

// checkTenants refuses what can only be a mistake in the file: two tenants in one folder, and a folder that
// is not there for a tenant that has no token. With one it has been in service, and must not keep the others down.
func checkTenants(tenants map[string]tenantEntry, tokens *server.Tokens) error {
	names := slices.Sorted(maps.Keys(tenants))
	issued, _ := tokens.List() // serve warns of those that cannot be read
	for i, name := range names {
		for _, other := range names[:i] {
			if output.SameFile(tenants[other].Dir, tenants[name].Dir) {
				return fmt.Errorf("the tenants %.80s and %.80s have one ledger, and would see each other's runs", other, name)
			}
		}
		_, err := os.Stat(tenants[name].Dir)
		if errors.Is(err, fs.ErrNotExist) && !slices.ContainsFunc(issued, func(t server.Token) bool { return t.Tenant == name }) {
			return fmt.Errorf("the tenant %.80s: %w in %s", name, ledger.ErrNoLedger, tenants[name].Dir)
		}
	}
	return nil
}
