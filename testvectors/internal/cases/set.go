// Package cases writes the test vectors. Each file holds one family of cases,
// and [Generate] lists the families. Expectations are written here, never
// taken from the verifier.
package cases

import (
	"bytes"
	"encoding/json"
	"path"
	"strings"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/testvectors/internal/forge"
	"github.com/docket-ledger/docket/verify"
)

// Generate returns manifest.json and every file that it names, by path.
func Generate() map[string][]byte {
	s := &set{files: map[string][]byte{}}
	s.defaultTrust = s.trust("log", logLine)
	for _, family := range []func(*set){
		checkpoints, witnesses, receipts, forms, histories, erasures, omissions, forgeries, growth, framing, governed, policies, reviews, interventions,
		rotations, revocations, attestations, timestamps, coseReceipts, successions, shadows, externals,
		grammar, envelopes, texts, trustFiles, annexes, places, rules, terms, findings,
		versions, clocks, custodies, settlements, periods, demands, lateResults, waits, effects, erring, contracts, undisclosedPolicies, flawedPolicies,
	} {
		family(s)
	}
	s.file("manifest.json", append(forge.Must(json.MarshalIndent(s.vectors, "", "  ")), '\n'))
	return s.files
}

// Vector is one entry of the manifest.
type Vector struct {
	Name    string         `json:"name"`
	File    string         `json:"file"`
	Trust   string         `json:"trust,omitempty"`
	Options Options        `json:"options,omitzero"`
	Needs   string         `json:"needs,omitempty"`
	Verdict verify.Verdict `json:"verdict"`
	Reason  string         `json:"reason,omitempty"`
	Result  *Result        `json:"result,omitempty"`
	// Warnings are the codes, sorted and each once. Breaches, where a vector gives them, are pairs of a run and an event.
	Warnings []verify.WarningCode `json:"warnings,omitempty"`
	Breaches [][2]uint64          `json:"breaches,omitempty"`
	Covers   []string             `json:"covers"`
}

// Options are flags of docket-verify.
type Options struct {
	From           string         `json:"from,omitempty"`
	Anchor         string         `json:"anchor,omitempty"`
	RequireKey     verify.Custody `json:"require_key,omitempty"`
	Entry          string         `json:"entry,omitempty"`
	AllowCompact   bool           `json:"allow_compact,omitempty"`
	AllowErased    bool           `json:"allow_erased,omitempty"`
	RequireAll     bool           `json:"require_all,omitempty"`
	RequireSealed  bool           `json:"require_sealed,omitempty"`
	RequireConduct verify.Conduct `json:"require_conduct,omitempty"`
}

// Result is what verified evidence must be reported to prove.
type Result struct {
	Kind        verify.Kind    `json:"kind"`
	Size        uint64         `json:"size"`
	Witnesses   int            `json:"witnesses,omitempty"`
	Custody     verify.Custody `json:"custody,omitempty"`
	NoLaterThan int64          `json:"no_later_than,omitempty"`
	Succeeds    event.Loss     `json:"succeeds,omitempty"`
	Index       uint64         `json:"index,omitempty"`
	Scope       verify.Scope   `json:"scope,omitempty"`
	Conduct     verify.Conduct `json:"conduct,omitempty"`
	Runs        int            `json:"runs,omitempty"`
	Open        int            `json:"open,omitempty"`
	Events      uint64         `json:"events,omitempty"`
	Withheld    uint64         `json:"withheld,omitempty"`
	Erased      uint64         `json:"erased,omitempty"`
	Ignored     uint64         `json:"ignored,omitempty"`
}

type set struct {
	files        map[string][]byte
	vectors      []*Vector
	defaultTrust string
}

func (s *set) file(name string, content []byte) string {
	if old, taken := s.files[name]; taken && !bytes.Equal(old, content) {
		panic("two files are named " + name)
	}
	s.files[name] = content
	return name
}

func (s *set) trust(name, text string) string { return s.file("data/trust/"+name+".txt", []byte(text)) }

var extensions = map[string]string{"checkpoint": ".checkpoint", "receipt": ".tlog-proof", "capsule": ".capsule", "cose": ".cose", "other": ".bin"}

// add begins a vector, whose name begins with a folder, such as "receipt/good".
func (s *set) add(name string, evidence []byte) *Vector {
	return s.reuse(name, s.file("data/"+name+extensions[path.Dir(name)], evidence))
}

func (s *set) capsule(name string, c *forge.Capsule) *Vector {
	return s.add("capsule/"+name, c.Bytes())
}

// reuse begins a vector over a file that is there already.
func (s *set) reuse(name, file string) *Vector {
	v := &Vector{Name: name, File: file, Trust: s.defaultTrust}
	s.vectors = append(s.vectors, v)
	return v
}

func (v *Vector) under(trust string) *Vector {
	v.Trust = trust
	return v
}

func (v *Vector) with(options Options) *Vector {
	v.Options = options
	return v
}

func (v *Vector) asking(least verify.Conduct) *Vector { return v.with(Options{RequireConduct: least}) }

func (v *Vector) warns(codes ...verify.WarningCode) *Vector {
	v.Warnings = codes
	return v
}

// breaking lists all of a vector's breaches, by their events.
func (v *Vector) breaking(events ...event.Event) *Vector {
	for _, e := range events {
		v.Breaches = append(v.Breaches, [2]uint64{e.Run, e.Seq})
	}
	return v
}

// planned is a vector whose counts follow from its capsule's plan.
type planned struct {
	*Vector
	counts Result
}

func (s *set) plan(name string, c *forge.Capsule) planned {
	counts := Result{Size: uint64(len(c.Events)), Scope: c.Claim.Scope}
	for i, e := range c.Events {
		if e.Run == event.LedgerRun || c.Shows[i] < forge.Withheld {
			continue
		}
		counts.Events++
		switch {
		case e.Seq == 0:
			counts.Runs, counts.Open = counts.Runs+1, counts.Open+1
		case e.Head().Sealed:
			counts.Open--
		}
		switch {
		case e.Payload.State == event.Absent:
		case c.Shows[i] == forge.Withheld:
			counts.Withheld++
		case c.Shows[i] == forge.Erased:
			counts.Erased++
		}
	}
	return planned{s.capsule(name, c), counts}
}

// reaches ends the vector as verified, and returns its file.
func (p planned) reaches(conduct verify.Conduct, covers string) string {
	p.counts.Conduct = conduct
	return p.proves(p.counts, covers)
}

func (p planned) under(trust string) planned { return planned{p.Vector.under(trust), p.counts} }

func (p planned) with(options Options) planned { return planned{p.Vector.with(options), p.counts} }

func (p planned) warns(codes ...verify.WarningCode) planned {
	return planned{p.Vector.warns(codes...), p.counts}
}

// fails ends a vector, and returns its file. why has the requirements that refuse it, " | ", and a part of the reason.
func (v *Vector) fails(verdict verify.Verdict, why string) string {
	covers, reason, _ := strings.Cut(why, " | ")
	if verdict == verify.Unlawful && !strings.HasPrefix(covers, "L") {
		covers = "C18 " + covers
	}
	v.Verdict, v.Reason, v.Covers = verdict, reason, strings.Fields(covers)
	return v.File
}

// proves ends a vector, and returns its file. Unless result says otherwise, it is a capsule that is not judged.
// covers has the requirements that it is made to meet.
func (v *Vector) proves(result Result, covers string) string {
	if result.Kind == "" {
		result.Kind = verify.KindCapsule
		if result.Conduct == "" {
			result.Conduct = verify.NotJudged
		}
	}
	v.Verdict, v.Result, v.Covers = verify.Verified, &result, strings.Fields(covers)
	return v.File
}
