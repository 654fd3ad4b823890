package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/docket-ledger/docket/engine/internal/schema"
	"github.com/docket-ledger/docket/event"
)

// Manifest is all that a module may use. The zero Manifest grants nothing, under the default limits.
//
// It reads and writes itself as the YAML or JSON that [ParseManifest] takes, so it can be part of a larger file.
type Manifest struct {
	// Memory and Output are in bytes.
	Memory, Output int64
	Time           time.Duration
	// Network holds patterns such as "GET https://*.example.com/*".
	Network []string
	// PrivateAddresses are those that a name may resolve to though they are not public.
	PrivateAddresses []netip.Addr
	// Folders are seen by the module under their keys: "data" as /data.
	Folders map[string]Folder
	// Env is the module's whole environment. It is recorded, so it is no place for a secret.
	Env map[string]string
	// Without Clock the time starts at the same moment in every execution. Without Random
	// the random bytes follow from a seed that is drawn for each execution, and recorded.
	Clock, Random bool
	// OutputSchema is a JSON Schema. Without one, any JSON will do.
	OutputSchema string
}

// Folder is a folder of the host.
type Folder struct {
	Path     string `json:"path" yaml:"path"`
	Writable bool   `json:"writable,omitempty" yaml:"writable,omitempty"`
}

const idempotencyVariable = "DOCKET_IDEMPOTENCY_KEY"

var (
	folderName   = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}$`)
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{0,99}$`)
)

// grants is a checked manifest, with its defaults filled in, that shares nothing with the caller's.
type grants struct {
	Manifest
	patterns []pattern
	schema   *schema.Schema
}

func (m Manifest) compile() (*grants, error) {
	m.Memory, m.Time, m.Output = cmp.Or(m.Memory, DefaultMemory), cmp.Or(m.Time, DefaultTime), cmp.Or(m.Output, DefaultOutput)
	m.Network, m.PrivateAddresses = slices.Clone(m.Network), slices.Clone(m.PrivateAddresses)
	m.Folders, m.Env = maps.Clone(m.Folders), maps.Clone(m.Env)
	if err := cmp.Or(m.checkLimits(), m.checkNames()); err != nil {
		return nil, err
	}
	g := &grants{Manifest: m}
	for _, text := range m.Network {
		p, err := parsePattern(text)
		if err != nil {
			return nil, fmt.Errorf("the network pattern %.200q: %w", text, err)
		}
		g.patterns = append(g.patterns, p)
	}
	for i, address := range m.PrivateAddresses {
		if !address.IsValid() || address.Zone() != "" {
			return nil, errors.New("a private address must be one IP address, without a zone")
		}
		g.PrivateAddresses[i] = address.Unmap()
	}
	var err error
	if g.schema, err = schema.Compile(m.OutputSchema); err != nil {
		return nil, fmt.Errorf("the output's schema: %w", err)
	}
	// It has to fit into the recording, and be read from there.
	if written, err := m.MarshalJSON(); err != nil || len(written) > maxManifestSize {
		return nil, cmp.Or(err, errManifestSize)
	}
	return g, nil
}

func (m Manifest) checkLimits() error {
	switch {
	case m.Memory < wasmPageSize || m.Memory > maxMemory:
		return fmt.Errorf("the memory limit must be from %s to %s, not %s", size(wasmPageSize), size(maxMemory), size(m.Memory))
	case m.Time < time.Millisecond || m.Time > maxTime:
		return fmt.Errorf("the time limit must be from 1ms to %s, not %s", maxTime, m.Time)
	case m.Output < 0 || m.Output > maxOutput:
		return fmt.Errorf("the output limit must be from 1B to %s, not %s", size(maxOutput), size(m.Output))
	case max(len(m.Network), len(m.PrivateAddresses), len(m.Folders), len(m.Env)) > maxGrants:
		return fmt.Errorf("a manifest has at most %d each of patterns, addresses, folders and variables", maxGrants)
	}
	return nil
}

func (m Manifest) checkNames() error {
	for name, folder := range m.Folders {
		if !folderName.MatchString(name) {
			return fmt.Errorf("the folder name %.80q must be one word, such as data, which the module sees as /data", name)
		}
		if folder.Path == "" {
			return fmt.Errorf("the folder %s has no path", name)
		}
	}
	for name, value := range m.Env {
		if !variableName.MatchString(name) || name == idempotencyVariable {
			return fmt.Errorf("%.80q cannot be the name of a variable", name)
		}
		if !utf8.ValidString(value) || strings.ContainsRune(value, 0) {
			return fmt.Errorf("the variable %s must be UTF-8 without a zero byte", name)
		}
	}
	return nil
}

// Capabilities returns those that an action's token must grant for this manifest, such
// as "net:GET:.example.com", "read:data", "write:out", "env:LANG", "clock" and "random".
func (m Manifest) Capabilities() ([]string, error) {
	g, err := m.compile()
	if err != nil {
		return nil, err
	}
	return g.capabilities(), nil
}

// Check returns the reason for which every call would be denied to a tool of this risk and these capabilities.
func (m Manifest) Check(risk event.Risk, capabilities []string) error {
	g, err := m.compile()
	if err != nil {
		return err
	}
	if refusal := g.exceeds(risk, capabilities); refusal != nil {
		return refusal
	}
	return nil
}

func (g *grants) capabilities() []string {
	var needed []string
	for _, p := range g.patterns {
		needed = append(needed, p.capability())
	}
	for _, address := range g.PrivateAddresses {
		needed = append(needed, "private:"+address.String())
	}
	for name, folder := range g.Folders {
		if folder.Writable {
			needed = append(needed, "write:"+name)
		} else {
			needed = append(needed, "read:"+name)
		}
	}
	for name := range g.Env {
		needed = append(needed, "env:"+name)
	}
	if g.Clock {
		needed = append(needed, "clock")
	}
	if g.Random {
		needed = append(needed, "random")
	}
	slices.Sort(needed)
	return slices.Compact(needed)
}

func (g *grants) exceeds(risk event.Risk, granted []string) *denial {
	var lacking, writing []string
	for _, needed := range g.capabilities() {
		if !slices.Contains(granted, needed) {
			lacking = append(lacking, needed)
		}
		kind, rest, _ := strings.Cut(needed, ":")
		if method, _, _ := strings.Cut(rest, ":"); kind == "write" || kind == "net" && !onlyReads(method) {
			writing = append(writing, needed)
		}
	}
	switch {
	case lacking != nil:
		return deny(event.DeniedCapability, strings.Join(lacking, ", "), "the manifest needs what the tool's capabilities do not include")
	case writing != nil && risk == event.Read:
		// A read is repeated freely and is never in doubt.
		return deny(event.DeniedCapability, strings.Join(writing, ", "), "the tool is declared as a read, and its manifest can write")
	}
	return nil
}

func (g *grants) environment(idempotencyKey string) map[string]string {
	variables := map[string]string{idempotencyVariable: idempotencyKey}
	maps.Copy(variables, g.Env)
	return variables
}
