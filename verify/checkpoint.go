package verify

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/merkle"
)

const (
	signaturePrefix = "— "
	maxSignatures   = 100
)

var strictBase64 = base64.StdEncoding.Strict()

// Checkpoint is what a log's signature vouches for: one state of its tree.
type Checkpoint struct {
	Origin string
	merkle.Head
}

// Text returns the bytes that a log signs.
func (c Checkpoint) Text() string {
	return fmt.Sprintf("%s\n%d\n%s\n", c.Origin, c.Size, strictBase64.EncodeToString(c.Root[:]))
}

// signedNote is a checkpoint whose signatures nobody has checked yet.
type signedNote struct {
	Checkpoint
	text       string
	signatures []signature
}

type signature struct {
	name  string
	keyID uint32
	bytes []byte
}

func parseNote(note string) (*signedNote, error) {
	split := strings.LastIndex(note, "\n\n")
	switch {
	case !utf8.ValidString(note) || strings.ContainsFunc(note, func(r rune) bool { return r < ' ' && r != '\n' }):
		return nil, failure(Unreadable, "the checkpoint is not plain UTF-8 text")
	case split < 0 || split+2 == len(note) || !strings.HasSuffix(note, "\n"):
		return nil, failure(Unreadable, "the checkpoint does not end with an empty line and whole signature lines")
	}
	n := &signedNote{text: note[:split+1]}
	lines := strings.Split(note[:split], "\n")
	if len(lines) < 3 || slices.Contains(lines, "") {
		return nil, failure(Unreadable, "the checkpoint does not begin with lines for origin, size and root")
	}
	var sizeOK, rootOK bool
	n.Origin = lines[0]
	n.Size, sizeOK = parseDecimal(lines[1])
	n.Root, rootOK = parseHash(lines[2])
	if !sizeOK || !rootOK {
		return nil, failure(Unreadable, "the checkpoint's second and third lines are not a size and a base64 SHA-256 hash")
	}
	for line := range strings.Lines(note[split+2:]) {
		parsed, ok := parseSignature(strings.TrimSuffix(line, "\n"))
		if !ok {
			return nil, failure(Unreadable, "signature line %d of the checkpoint is malformed", len(n.signatures)+1)
		}
		if n.signatures = append(n.signatures, parsed); len(n.signatures) > maxSignatures {
			return nil, failure(Unreadable, "the checkpoint is past the limit of %d signatures", maxSignatures)
		}
	}
	return n, nil
}

func parseSignature(line string) (signature, bool) {
	rest, prefixed := strings.CutPrefix(line, signaturePrefix)
	name, encoded, _ := strings.Cut(rest, " ")
	raw, err := strictBase64.DecodeString(encoded)
	if !prefixed || name == "" || strings.ContainsFunc(name, unicode.IsSpace) || strings.Contains(name, "+") || err != nil || len(raw) < 5 {
		return signature{}, false
	}
	return signature{name: name, keyID: binary.BigEndian.Uint32(raw), bytes: raw[4:]}, true
}

func parseDecimal(text string) (uint64, bool) {
	n, err := strconv.ParseUint(text, 10, 64)
	return n, err == nil && n <= event.MaxInteger && strconv.FormatUint(n, 10) == text
}

func parseHash(text string) (merkle.Hash, bool) {
	raw, err := strictBase64.DecodeString(text)
	if err != nil || len(raw) != len(merkle.Hash{}) {
		return merkle.Hash{}, false
	}
	return merkle.Hash(raw), true
}

// signedBy reports whether the note has signature lines of k. It is an error for one of them not to match.
func (n *signedNote) signedBy(k key) (bool, error) {
	found := false
	for _, line := range n.signatures {
		if !k.signs(line) {
			continue
		}
		if found = true; !k.Verify([]byte(n.text), line.bytes) {
			return true, failure(Tampered, "the signature of %s does not match the checkpoint", k)
		}
	}
	return found, nil
}

// logKey returns the trusted key that signed the note for its origin.
func (t *Trust) logKey(n *signedNote) (string, error) {
	var problems faults
	var signer, otherOrigin string
	for _, log := range t.logs {
		signed, err := n.signedBy(log.key)
		problems.add(err)
		switch {
		case !signed || err != nil:
		case log.origin != n.Origin:
			otherOrigin = log.origin
		case signer == "":
			signer = log.String()
		}
	}
	switch {
	case signer != "" || problems.worst != nil:
		return signer, problems.err()
	case otherOrigin != "":
		return "", failure(Untrusted, "the checkpoint is of the log %.256q, and its key is trusted for %.256q", n.Origin, otherOrigin)
	}
	first := n.signatures[0]
	return "", failure(Untrusted, "no key in the trust file signed the checkpoint; it claims a signature of %.256s+%08x", first.name, first.keyID)
}

// cosigners returns the trusted witnesses that cosigned the note, if they make the quorum.
func (t *Trust) cosigners(n *signedNote) ([]string, error) {
	var problems faults
	var names []string
	for _, w := range t.witnesses {
		// A cosignature that does not match is reported as that, and not as a missing one.
		signed, err := n.signedBy(w.key)
		problems.add(err)
		if signed {
			names = append(names, w.name)
		}
	}
	if !t.hasQuorum(names) {
		return nil, failure(Untrusted, "%d of the trusted witnesses cosigned the checkpoint, which is short of the quorum %.256q", len(names), t.quorum)
	}
	return names, problems.err()
}

// OpenCheckpoint returns what a checkpoint says, if a trusted log signed it. It
// asks for no witnesses, and so suits a checkpoint that the caller kept earlier.
func OpenCheckpoint(note []byte, trust *Trust) (Checkpoint, error) {
	text, err := readText(strings.NewReader(string(note)), "the checkpoint")
	if err != nil {
		return Checkpoint{}, err
	}
	n, err := parseNote(text)
	if err != nil {
		return Checkpoint{}, err
	}
	if trust == nil {
		return Checkpoint{}, errNoTrust
	}
	if _, err := trust.logKey(n); err != nil {
		return Checkpoint{}, err
	}
	return n.Checkpoint, nil
}
