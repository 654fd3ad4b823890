package verify

import (
	"bytes"
	"cmp"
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
	annex      Annex
	// plain is the note without its annex.
	plain string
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
	return n, n.parseSignatures(note[split+2:])
}

func (n *signedNote) parseSignatures(lines string) error {
	plain, count, annexed := []byte(n.text+"\n"), 0, false
	for line := range strings.Lines(lines) {
		count++
		parsed, ok := parseSignature(strings.TrimSuffix(line, "\n"))
		switch {
		case !ok:
			return failure(Unreadable, "signature line %d of the checkpoint is malformed", count)
		case count > maxSignatures:
			return failure(Unreadable, "the checkpoint is past the limit of %d signatures", maxSignatures)
		case !parsed.isAnnex():
			n.signatures, plain = append(n.signatures, parsed), append(plain, line...)
		case annexed:
			return failure(Unreadable, "the checkpoint has two annexes")
		default:
			annexed = true
			if err := n.annex.parse(parsed); err != nil {
				return err
			}
		}
	}
	if len(n.signatures) == 0 {
		return failure(Unreadable, "the checkpoint has an annex and no signature")
	}
	n.plain = string(plain)
	return nil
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

// OpenCheckpoint returns what a checkpoint says, if a trusted log key or its successor signed it. It
// asks for no witnesses or timestamps, and so suits a checkpoint that the caller kept earlier.
func OpenCheckpoint(note []byte, trust *Trust) (Checkpoint, error) {
	n, by, err := openNote(note, trust)
	if err = cmp.Or(err, by.revocation); err != nil {
		return Checkpoint{}, err
	}
	return n.Checkpoint, nil
}

func openNote(note []byte, trust *Trust) (*signedNote, signatory, error) {
	text, err := readText(bytes.NewReader(note), "the checkpoint")
	if err != nil {
		return nil, signatory{}, err
	}
	n, err := parseNote(text)
	if err != nil {
		return nil, signatory{}, err
	}
	if trust == nil {
		return nil, signatory{}, errNoTrust
	}
	by, err := trust.signatory(n)
	return n, by, err
}
