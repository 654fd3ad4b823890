package cases

import (
	"encoding/binary"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/docket-ledger/docket/testvectors/internal/forge"
	"github.com/docket-ledger/docket/verify"
)

func checkpoints(s *set) {
	l := busy()
	text, good := l.Text(12), Result{Kind: verify.KindCheckpoint, Size: 12}
	file := s.add("checkpoint/good", l.Checkpoint()).proves(good, "#checkpoints")
	s.add("checkpoint/extension-line", forge.Note(text+"more\n", logKey)).proves(good, "#checkpoints")
	s.add("checkpoint/unknown-cosigner", forge.Note(text, strangerKey, logKey)).proves(good, "E3")
	s.add("checkpoint/utf16-crlf", asWindowsWrites(string(l.Checkpoint()))).proves(good, "#text")
	chip := s.add("checkpoint/ecdsa", forge.Note(text, ecdsaKey)).under(s.ecdsaTrust()).proves(good, "#checkpoints")

	s.reuse("checkpoint/no-trust-file", file).under("").fails(verify.Untrusted, "E2 | no trust file")
	s.reuse("checkpoint/broken-trust-file", file).under(s.trust("broken", logLine+"polcy 00\n")).fails(verify.Untrusted, "E2 #trust-files | line 2 of the trust file")
	s.reuse("checkpoint/other-key", chip).fails(verify.Untrusted, "E4 | no key in the trust file")
	elsewhere := s.add("checkpoint/other-origin", forge.Note("Another log"+strings.TrimPrefix(text, origin), logKey)).
		fails(verify.Untrusted, "E4 | its key is trusted for")
	s.reuse("checkpoint/origin-line", elsewhere).under(s.trust("origin", logLine+"origin Another log\n")).proves(good, "#trust-files")

	s.add("checkpoint/changed-size", replace(l.Checkpoint(), "\n12\n", "\n13\n")).fails(verify.Tampered, "E3 | does not match the checkpoint")
	s.add("checkpoint/ecdsa-changed-size", replace(forge.Note(text, ecdsaKey), "\n12\n", "\n13\n")).under(s.ecdsaTrust()).
		fails(verify.Tampered, "E3 | does not match the checkpoint")
	s.add("checkpoint/one-bad-signature", append(l.Checkpoint(), logKey.Line("other\n")...)).fails(verify.Tampered, "E3 | does not match the checkpoint")

	s.add("checkpoint/unsigned", []byte(text)).fails(verify.Unreadable, "E1 | not a whole")
	s.add("checkpoint/cut", l.Checkpoint()[:len(text)+40]).fails(verify.Unreadable, "E1 #checkpoints | whole signature lines")
	s.add("checkpoint/leading-zero", forge.Note(strings.Replace(text, "\n12\n", "\n012\n", 1), logKey)).fails(verify.Unreadable, "E1 #conventions | not a size")
	s.add("other/empty", []byte{}).fails(verify.Unreadable, "E1 | empty")
	s.add("other/json", []byte(`{"verdict":"verified"}`)).fails(verify.Unreadable, "E1 | not a whole")

	s.reuse("checkpoint/from-itself", file).with(Options{From: file}).proves(good, "F4")
	s.reuse("checkpoint/from-earlier", file).with(Options{From: s.earlier(l, "size-5", 5)}).fails(verify.Incomplete, "F3 | no proof that it extends")
	s.reuse("checkpoint/from-a-fork", file).with(Options{From: s.earlier(otherHistory(), "fork-12", 12)}).fails(verify.Tampered, "F4 | two histories")
	s.reuse("checkpoint/require-all", file).with(Options{RequireAll: true}).fails(verify.Incomplete, "D1 | proves no whole run")
	s.reuse("checkpoint/with-an-entry", file).with(Options{Entry: s.entry(l, 4)}).fails(verify.Incomplete, "D4 | does not prove the entry")
}

func witnesses(s *set) {
	l := busy()
	a, b, c := forge.WitnessKey("a.example"), forge.WitnessKey("b.example"), forge.WitnessKey("c.example")
	trust := s.trust("two-of-three", logLine+
		"witness a "+a.Verifier+"\nwitness b "+b.Verifier+"\nwitness c "+c.Verifier+"\ngroup most 2 a b c\nquorum most\n")
	s.add("checkpoint/quorum", l.Checkpoint(a, c)).under(trust).proves(Result{Kind: verify.KindCheckpoint, Size: 12, Witnesses: 2}, "E5")
	s.add("checkpoint/short-of-quorum", l.Checkpoint(a)).under(trust).fails(verify.Untrusted, "E5 | short of the quorum")
	s.add("checkpoint/one-witness-twice", l.Checkpoint(a, a)).under(trust).fails(verify.Untrusted, "E5 | short of the quorum")
	bad := []byte(b.Line(l.Text(11)))
	s.add("checkpoint/bad-cosignature", slices.Concat(l.Checkpoint(a), bad)).under(trust).fails(verify.Tampered, "E3 | signature of b.example")
	s.add("checkpoint/bad-cosignature-and-no-quorum", slices.Concat(l.Checkpoint(), bad)).under(trust).fails(verify.Untrusted, "E5 | short of the quorum")

	s.add("receipt/quorum", l.Receipt(l.Events[4], a, b)).under(trust).proves(Result{Kind: verify.KindReceipt, Size: 12, Index: 4, Witnesses: 2}, "E5")
	s.add("receipt/short-of-quorum", l.Receipt(l.Events[4], b)).under(trust).fails(verify.Untrusted, "E5 | short of the quorum")
	s.capsule("quorum", l.Runs(gamma).With(func(p *forge.Capsule) { p.Checkpoint = l.Checkpoint(a, b, c) })).under(trust).
		proves(Result{Size: 12, Witnesses: 3, Scope: verify.ScopeRuns, Runs: 1, Open: 1, Events: 2}, "E5")
	s.capsule("short-of-quorum", l.Runs(gamma)).under(trust).fails(verify.Untrusted, "E5 | short of the quorum")
}

func (s *set) ecdsaTrust() string { return s.trust("ecdsa", "log "+ecdsaKey.Verifier+"\n") }

// earlier writes a checkpoint that an auditor has kept.
func (s *set) earlier(l *forge.Log, name string, size uint64) string {
	return s.file("data/from/"+name+".checkpoint", forge.Note(l.Text(size), l.Key))
}

// otherHistory is signed by the same key as busy, and differs from it at every index.
func otherHistory() *forge.Log { return fill(forge.NewLog(logKey, "other salts")) }

func asWindowsWrites(text string) []byte {
	var file []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"))) {
		file = binary.LittleEndian.AppendUint16(file, unit)
	}
	return file
}
