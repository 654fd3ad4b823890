// Package vouch gets others to vouch for a ledger's checkpoints: C2SP witnesses
// for its history, and RFC 3161 authorities for its age. It never touches an append.
package vouch

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	formats "github.com/transparency-dev/formats/note"

	"github.com/docket-ledger/docket/verify"
)

const (
	defaultWait = 10 * time.Second
	// maxWitnesses keeps a checkpoint within the signature limit.
	maxWitnesses = 64
	quorumGroup  = "witnesses"
)

// Config is the part of config.yaml that names witnesses and timestamp authorities.
type Config struct {
	Witnesses []Witness `yaml:"witnesses,omitempty"`
	// Quorum is how many witnesses must cosign. The default is all.
	Quorum     *int        `yaml:"quorum,omitempty"`
	Timestamps []Authority `yaml:"timestamps,omitempty"`
	// Wait is how long evidence waits for them.
	Wait time.Duration `yaml:"wait,omitempty"`
}

// Witness is a C2SP witness.
type Witness struct {
	Key string `yaml:"key"`
	URL string `yaml:"url"`
}

// Authority is an RFC 3161 timestamp authority. Root is the file of the certificate that its tokens lead to.
type Authority struct {
	URL  string `yaml:"url"`
	Root string `yaml:"root"`
}

// New returns the panel that a configuration names for a log. It contacts nobody.
func New(config Config, log Log, readFile func(path string) ([]byte, error)) (*Panel, error) {
	p := &Panel{log: log, quorum: len(config.Witnesses), wait: cmp.Or(config.Wait, defaultWait), turn: make(chan struct{}, 1)}
	if config.Quorum != nil {
		p.quorum = *config.Quorum
	}
	switch {
	case p.quorum < 0 || p.quorum > len(config.Witnesses):
		return nil, fmt.Errorf("the quorum must be from 0 to the number of witnesses, which is %d", len(config.Witnesses))
	case len(config.Witnesses) > maxWitnesses || len(config.Timestamps) > verify.MaxTimestamps:
		return nil, fmt.Errorf("the limit is %d witnesses and %d timestamp authorities", maxWitnesses, verify.MaxTimestamps)
	case p.wait < 0:
		return nil, errors.New("wait must not be negative")
	}
	for i, given := range config.Witnesses {
		w, err := newWitness(given)
		if err != nil {
			return nil, fmt.Errorf("witness %d: %w", i+1, err)
		}
		p.witnesses = append(p.witnesses, w)
	}
	for i, given := range config.Timestamps {
		a, err := newAuthority(given, readFile)
		if err != nil {
			return nil, fmt.Errorf("timestamp authority %d: %w", i+1, err)
		}
		p.authorities = append(p.authorities, a)
	}
	if _, err := verify.ParseTrust(strings.NewReader(log.Trust() + p.TrustLines())); err != nil {
		return nil, fmt.Errorf("each witness needs a key and a name of its own: %w", err)
	}
	return p, nil
}

func newWitness(given Witness) (*witness, error) {
	address, err := parseURL(given.URL)
	if err != nil {
		return nil, err
	}
	w := &witness{key: given.Key, url: address.JoinPath("add-checkpoint")}
	// Some witnesses publish their key under the type of a plain signature.
	if converted, err := formats.VKeyToCosignatureV1(given.Key); err == nil {
		w.key = converted
	}
	if w.verifier, err = formats.NewVerifierForCosignatureV1(w.key); err != nil {
		return nil, errors.New("its key is not a witness's NAME+ID+BASE64")
	}
	return w, nil
}

func newAuthority(given Authority, readFile func(string) ([]byte, error)) (*authority, error) {
	address, err := parseURL(given.URL)
	if err != nil {
		return nil, err
	}
	if given.Root == "" {
		return nil, errors.New("it has no root, the file of the certificate that its tokens lead to")
	}
	file, err := readFile(given.Root)
	if err != nil {
		return nil, err
	}
	roots, err := verify.FormatRoots(verify.TimestampRoot, file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", given.Root, err)
	}
	return &authority{url: address, roots: roots}, nil
}

func parseURL(text string) (*url.URL, error) {
	address, err := url.Parse(text)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("its url must begin with https:// or http://")
	}
	return address, nil
}

// TrustLines returns the lines of a trust file that demand what the ledger waits for.
func (p *Panel) TrustLines() string {
	var lines, names strings.Builder
	for _, w := range p.witnesses {
		fmt.Fprintf(&lines, "witness %s %s\n", w.verifier.Name(), w.key)
		names.WriteString(" " + w.verifier.Name())
	}
	if p.quorum > 0 {
		fmt.Fprintf(&lines, "group %s %d%s\nquorum %[1]s\n", quorumGroup, p.quorum, &names)
	} else if len(p.witnesses) > 0 {
		lines.WriteString("quorum none\n")
	}
	for _, a := range p.authorities {
		lines.WriteString(a.roots)
	}
	return lines.String()
}
