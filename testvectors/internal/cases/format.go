package cases

import (
	"slices"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/testvectors/internal/forge"
	"github.com/docket-ledger/docket/verify"
)

// growth is what a later version of the format might write.
func growth(s *set) {
	edited := func(name string, edit func(*forge.Envelope)) *Vector {
		return s.capsule(name, oneRun(func(r *forge.Run) {
			r.Edited(message, edit)
			r.Add(seal)
		}).Runs(1))
	}
	ignored := Result{Size: 4, Scope: verify.ScopeRuns, Runs: 1, Events: 3, Ignored: 1}
	edited("ignorable-type", func(e *forge.Envelope) { e.Type, e.Critical = "weather", false }).proves(ignored, "#events")
	edited("ignorable-attribute", func(e *forge.Envelope) { e.Attributes[-1] = []byte{0x82, 1, 0xf5} }).proves(ignored, "#events")
	edited("critical-type", func(e *forge.Envelope) { e.Type = "teleport" }).fails(verify.Unreadable, `E1 #events | critical event type "teleport"`)
	edited("critical-attribute", func(e *forge.Envelope) { e.Attributes[9] = []byte{1} }).fails(verify.Unreadable, "E1 #events | critical attribute 9")
	edited("known-type-marked-ignorable", func(e *forge.Envelope) { e.Critical = false }).fails(verify.Unreadable, "E1 #events | marked ignorable")
	edited("float-attribute", func(e *forge.Envelope) { e.Attributes[-1] = []byte{0xf9, 0x3e, 0} }).fails(verify.Unreadable, "E1 #conventions | float")
	edited("long-form-integer", func(e *forge.Envelope) { e.Attributes[-1] = []byte{0x18, 1} }).fails(verify.Unreadable, "E1 #conventions | not the deterministic CBOR")
	edited("newer-envelope", func(e *forge.Envelope) { e.Version = 2 }).fails(verify.Unreadable, "E1 #events | envelope version 2")

	l := newLog()
	opening := l.Opening(nil)
	opening.Rules = event.RulesVersion + 1
	l.OpenAs(opening, event.Heading{}).Add(seal)
	s.capsule("newer-rules", l.Runs(1)).fails(verify.Unreadable, "C16 | version 3 of the rules")
}

// framing changes the sections of one small capsule: claim, checkpoint, and three events.
func framing(s *set) {
	c := oneRun(func(r *forge.Run) { r.Add(seal) }).All()
	file := c.Bytes()
	insert := func(at int, section forge.Section) []byte {
		return forge.Join(slices.Insert(c.Sections(), at, section))
	}
	unreadable := func(name string, file []byte, reason string) {
		s.add("capsule/"+name, file).fails(verify.Unreadable, reason)
	}

	s.add("capsule/ignorable-section", insert(3, forge.Section{Kind: 0x80, Body: []byte("later")})).
		proves(Result{Size: 3, Scope: verify.ScopeAll, Runs: 1, Events: 2, Ignored: 1}, "#capsules")
	unreadable("critical-section", insert(2, forge.Section{Kind: 0x7f}), "E1 #capsules | critical section of kind 127")
	unreadable("second-checkpoint", insert(2, c.Sections()[1]), "E1 #capsules | checkpoint section")
	unreadable("second-payload", insert(7, c.Sections()[6]), "E1 #capsules | payload section")
	unreadable("skip-of-nothing", insert(2, forge.Section{Kind: 3, Body: []byte{0x82, 0, 0x80}}), "C1 | malformed")
	unreadable("skip-without-hashes", insert(2, forge.Section{Kind: 3, Body: []byte{0x82, 1, 0x80}}), "C1 | malformed")
	unreadable("newer-version", replace(file, "capsule/v1", "capsule/v2"), "E1 | newer version")
	unreadable("cut", file[:len(file)-9], "E1 | cut short")
	unreadable("trailing-byte", append(slices.Clone(file), '\n'), "E1 #capsules | after the capsule's end")
	unreadable("payload-past-limit", append(slices.Clone(file[:len(file)-9]), 6, 0x04, 0, 0, 17), "E1 limit-payload | past the payload limit")
	unreadable("untrusted-and-cut", fill(forge.NewLog(strangerKey, "salts")).All().Bytes()[:600], "E1 #verification | cut short")

	damaged := slices.Clone(file)
	damaged[len(damaged)-1] ^= 1
	s.add("capsule/wrong-checksum", damaged).fails(verify.Tampered, "C19 | checksum")
	c.Claim.Compact = true
	unreadable("all-and-compact", c.Bytes(), "E1 #capsules | claim is malformed")
}
