package verify

import (
	"fmt"
	"strings"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/merkle"
)

const (
	receiptFamily = "c2sp.org/tlog-proof@"
	receiptHeader = receiptFamily + "v1"
	maxPathLength = 64
)

// receiptExtra is the content of a receipt's extra line.
type receiptExtra struct {
	Leaf     []byte `cbor:"1,keyasint"`
	Envelope []byte `cbor:"2,keyasint"`
}

// FormatReceipt returns the receipt of an event, given its inclusion proof under the signed checkpoint.
func FormatReceipt(e event.Event, path []merkle.Hash, checkpoint []byte) ([]byte, error) {
	extra, err := extraOf(e)
	if err != nil {
		return nil, err
	}
	receipt := fmt.Appendf(nil, "%s\nextra %s\nindex %d\n", receiptHeader, strictBase64.EncodeToString(extra), e.Index)
	return appendProof(receipt, path, checkpoint), nil
}

func extraOf(e event.Event) ([]byte, error) {
	return event.MarshalCBOR(receiptExtra{Leaf: e.Leaf().Encode(), Envelope: e.Envelope})
}

// appendProof ends a text with the hashes of a proof, an empty line and the checkpoint that they lead to.
func appendProof(text []byte, path []merkle.Hash, checkpoint []byte) []byte {
	for _, hash := range path {
		text = append(strictBase64.AppendEncode(text, hash[:]), '\n')
	}
	return append(append(text, '\n'), checkpoint...)
}

func parsePath(lines []string) (path []merkle.Hash, ok bool) {
	for _, line := range lines {
		hash, ok := parseHash(line)
		if !ok || len(path) == maxPathLength {
			return nil, false
		}
		path = append(path, hash)
	}
	return path, true
}

type proofFile struct {
	extra      []byte
	index      uint64
	path       []merkle.Hash
	checkpoint string
}

func parseProofFile(text string) (*proofFile, error) {
	head, checkpoint, whole := strings.Cut(text, "\n\n")
	lines := strings.Split(head, "\n")
	if !whole || len(lines) < 2 {
		return nil, failure(Unreadable, "the receipt is cut short")
	}
	if lines[0] != receiptHeader {
		return nil, failure(Unreadable, "the receipt's version %.40q %v", lines[0], event.ErrUnsupported)
	}
	// The base64 decoder would pass over a carriage return.
	if strings.Contains(head, "\r") {
		return nil, failure(Unreadable, "the receipt holds a stray carriage return")
	}
	p := &proofFile{checkpoint: checkpoint}
	lines = lines[1:]
	if encoded, ok := strings.CutPrefix(lines[0], "extra "); ok && len(lines) > 1 {
		var err error
		if p.extra, err = strictBase64.DecodeString(encoded); err != nil {
			return nil, failure(Unreadable, "the receipt's extra line is not base64")
		}
		lines = lines[1:]
	}
	number, labelled := strings.CutPrefix(lines[0], "index ")
	var ok bool
	if p.index, ok = parseDecimal(number); !ok || !labelled {
		return nil, failure(Unreadable, "the receipt has no index line")
	}
	if p.path, ok = parsePath(lines[1:]); !ok {
		return nil, failure(Unreadable, "the receipt's proof is not a list of up to %d base64 hashes", maxPathLength)
	}
	return p, nil
}

func (v *verifier) receipt(text string) error {
	p, err := parseProofFile(text)
	if err != nil {
		return err
	}
	return v.inclusion(p)
}

func (v *verifier) inclusion(p *proofFile) (err error) {
	if err := v.checkpoint(p.checkpoint); err != nil {
		return err
	}
	v.result.Kind, v.result.Index = KindReceipt, p.index
	entry := v.options.Entry
	if entry == nil {
		if entry, err = v.receiptEvent(p); err != nil {
			return err
		}
	}
	if merkle.CheckInclusion(v.result.Head, p.index, merkle.HashLeaf(entry), p.path) != nil {
		v.addf(Tampered, "the receipt's proof does not place its entry at index %d of the signed log", p.index)
	}
	v.extends(nil)
	return nil
}

// receiptEvent reads the event in a receipt into the result, and returns its leaf.
func (v *verifier) receiptEvent(p *proofFile) ([]byte, error) {
	var extra receiptExtra
	if event.UnmarshalCBOR(p.extra, &extra) != nil {
		return nil, failure(Unreadable, "the proof does not carry a Docket event; give the entry that it proves separately")
	}
	leaf, err := event.DecodeLeaf(extra.Leaf)
	if err != nil {
		return nil, failure(Unreadable, "the receipt's leaf: %v", err)
	}
	if event.HashEnvelope(extra.Envelope) != leaf.Envelope {
		v.addf(Tampered, "run %d, log index %d: the envelope is not the one that its leaf names", leaf.Run, p.index)
		return extra.Leaf, nil
	}
	e, err := event.Decode(extra.Envelope)
	if err != nil {
		return nil, failure(Unreadable, "run %d, log index %d: %v", leaf.Run, p.index, err)
	}
	e.Run, e.Index = leaf.Run, p.index
	if err := e.CheckPlace(); err != nil {
		v.failAt(Tampered, e.Run, e.Seq, err)
	}
	v.result.Event = &e
	v.countIgnored(e)
	return extra.Leaf, nil
}

func (v *verifier) failAt(verdict Verdict, run, seq uint64, cause any) {
	v.addf(verdict, "run %d, event %d: %v", run, seq, cause)
}

func (v *verifier) countIgnored(e event.Event) {
	v.result.Ignored += uint64(len(e.Ignored))
	if _, unknown := e.Body.(event.Custom); unknown {
		v.result.Ignored++
	}
}
