package cases

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/testvectors/internal/forge"
	"github.com/docket-ledger/docket/verify"
)

func (s *set) entry(l *forge.Log, index int) string {
	return s.file(fmt.Sprintf("data/entry/%d.leaf", index), l.Events[index].Leaf().Encode())
}

func receipts(s *set) {
	l := busy()
	receipt, good := l.Receipt(l.Events[4]), Result{Kind: verify.KindReceipt, Size: 12, Index: 4}
	file := s.add("receipt/good", receipt).proves(good, "#receipts R4")
	s.add("receipt/crlf", bytes.ReplaceAll(receipt, []byte("\n"), []byte("\r\n"))).proves(good, "#text")
	young := newLog()
	s.add("receipt/only-leaf", young.Receipt(young.Events[0])).proves(Result{Kind: verify.KindReceipt, Size: 1}, "R4")
	chip := fill(forge.NewLog(ecdsaKey, "salts"))
	other := s.add("receipt/ecdsa", chip.Receipt(chip.Events[4])).under(s.ecdsaTrust()).proves(good, "#receipts")
	s.reuse("receipt/other-key", other).fails(verify.Untrusted, "E4 | no key in the trust file")

	lines := bytes.SplitAfter(receipt, []byte("\n"))
	without := func(line int) []byte { return slices.Concat(slices.Concat(lines[:line], lines[line+1:])...) }
	bare := s.add("receipt/no-extra", without(1)).fails(verify.Unreadable, "R1 | does not carry a Docket event")
	s.reuse("receipt/with-its-entry", bare).with(Options{Entry: s.entry(l, 4)}).proves(good, "R4")
	s.reuse("receipt/with-another-entry", file).with(Options{Entry: s.entry(l, 5)}).fails(verify.Tampered, "R4 | does not place its entry")

	s.add("receipt/hash-left-out", without(3)).fails(verify.Tampered, "R4 | does not place its entry")
	s.add("receipt/other-index", replace(receipt, "index 4", "index 5")).fails(verify.Tampered, "R4 | does not place its entry")
	swapped := l.Events[4]
	swapped.Envelope = l.Events[2].Envelope
	s.add("receipt/other-envelope", l.Receipt(swapped)).fails(verify.Tampered, "R2 | not the one that its leaf names")
	ahead := oneRun(func(r *forge.Run) {
		r.ID = 9
		r.Add(message)
	})
	s.add("receipt/later-run", ahead.Receipt(ahead.Events[2])).fails(verify.Tampered, "R3 place-1 | earlier in the log than its run")

	s.add("receipt/cut", receipt[:len(receipt)/2]).fails(verify.Unreadable, "E1 | cut short")
	s.add("receipt/stray-carriage-return", replace(receipt, "extra ", "extra \r")).fails(verify.Unreadable, "E1 #receipts | carriage return")
	s.add("receipt/newer-version", replace(receipt, "@v1", "@v2")).fails(verify.Unreadable, "E1 | newer version")
	grown := oneRun(func(r *forge.Run) {
		r.Add(event.Custom{Name: "acme.review"})
		r.Edited(message, func(e *forge.Envelope) { e.Type = "teleport" })
	})
	s.add("receipt/ignorable-type", grown.Receipt(grown.Events[2])).proves(Result{Kind: verify.KindReceipt, Size: 4, Index: 2, Ignored: 1}, "#events")
	s.add("receipt/critical-type", grown.Receipt(grown.Events[3])).fails(verify.Unreadable, `R1 #events | critical event type "teleport"`)
	s.reuse("receipt/require-sealed", file).with(Options{RequireSealed: true}).fails(verify.Incomplete, "D2 | proves no whole run")
}

func coseReceipts(s *set) {
	l, good := busy(), Result{Kind: verify.KindReceipt, Size: 12, Index: 4}
	receipt := l.COSEReceipt(l.Events[4], logKey)
	file := s.add("cose/good", receipt).proves(good, "#cose-receipts R5")
	chip := fill(forge.NewLog(ecdsaKey, "salts"))
	s.add("cose/es256", chip.COSEReceipt(chip.Events[4], ecdsaKey)).under(s.ecdsaTrust()).proves(good, "#cose-receipts R5")
	s.add("cose/rotated", rotated().COSEReceipt(l.Events[4], thirdKey)).proves(Result{Kind: verify.KindReceipt, Size: 14, Index: 4}, "R5")
	s.reuse("cose/other-key", file).under(s.ecdsaTrust()).fails(verify.Untrusted, "E4 | no key in the trust file")
	witness := forge.WitnessKey("a.example")
	witnessed := s.trust("one-witness", logLine+"witness a "+witness.Verifier+"\nquorum a\n")
	s.reuse("cose/short-of-quorum", file).under(witnessed).fails(verify.Untrusted, "E5 | short of the quorum")
	s.add("cose/quorum", l.COSEReceipt(l.Events[4], logKey, witness)).under(witnessed).proves(Result{Kind: verify.KindReceipt, Size: 12, Index: 4, Witnesses: 1}, "E5")

	s.add("cose/signed-by-a-stranger", l.COSEReceipt(l.Events[4], strangerKey)).fails(verify.Tampered, "R5 | COSE signature")
	s.add("cose/changed-signature", append(slices.Clone(receipt[:len(receipt)-1]), receipt[len(receipt)-1]^1)).fails(verify.Tampered, "R5 | COSE signature")
	s.add("cose/other-size", replace(receipt, "\x83\x0c\x04", "\x83\x0d\x04")).fails(verify.Tampered, "R5 | for a log of 13 entries")
	s.add("cose/other-index", replace(receipt, "\x83\x0c\x04", "\x83\x0c\x05")).fails(verify.Tampered, "R4 | does not place its entry")
	s.add("cose/cut", receipt[:len(receipt)-1]).fails(verify.Unreadable, "E1 | not a whole Docket receipt")
}
