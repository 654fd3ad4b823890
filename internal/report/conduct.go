package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/output"
	"github.com/docket-ledger/docket/projections"
	"github.com/docket-ledger/docket/verify"
)

// Run is one run of a capsule, and how it was judged.
type Run struct {
	ID      uint64            `json:"run"`
	Name    string            `json:"name"`
	Mode    event.Mode        `json:"mode"`
	Phase   projections.Phase `json:"phase"`
	Events  uint64            `json:"events"`
	Conduct verify.Conduct    `json:"conduct"`
	// Shortfall says why the conduct is not lawful, unless a breach of the run's own does.
	Shortfall string `json:"shortfall,omitempty"`
	// ButForErasure is set if the run would have had a better conduct without an erasure on record.
	ButForErasure verify.Conduct `json:"conduct_but_for_erasure,omitempty"`
	LateResultOf  uint64         `json:"late_result_of,omitempty"`
	OpenedBefore  bool           `json:"opened_before,omitempty"`
}

// Remarks returns in words what there is to say of the run beside its conduct, or nothing.
func (r Run) Remarks() string {
	var remarks []string
	if r.Shortfall != "" {
		remarks = append(remarks, r.Shortfall)
	}
	if r.ButForErasure != "" {
		remarks = append(remarks, "without the erasure it could be "+string(r.ButForErasure))
	}
	if r.LateResultOf != 0 {
		remarks = append(remarks, fmt.Sprintf("it holds a late result of run %d", r.LateResultOf))
	}
	if r.OpenedBefore {
		remarks = append(remarks, "it opened before the period")
	}
	return strings.Join(remarks, "; ")
}

// Tally counts runs by their conduct. Each run is in one count.
type Tally struct {
	Unlawful   int `json:"unlawful"`
	NotJudged  int `json:"not-judged"`
	AsRecorded int `json:"as-recorded"`
	// Erased counts the runs that are as-recorded only through an erasure on record.
	Erased           int `json:"as-recorded-through-erasure"`
	LawfulAsDeclared int `json:"lawful-as-declared"`
	Lawful           int `json:"lawful"`
}

func (t *Tally) add(run Run) {
	switch {
	case run.ButForErasure != "":
		t.Erased++
	case run.Conduct == verify.Breached:
		t.Unlawful++
	case run.Conduct == verify.AsRecorded:
		t.AsRecorded++
	case run.Conduct == verify.LawfulAsDeclared:
		t.LawfulAsDeclared++
	case run.Conduct == verify.Lawful:
		t.Lawful++
	default:
		t.NotJudged++
	}
}

// String leaves out what no run has.
func (t Tally) String() string {
	var parts []string
	add := func(n int, conduct verify.Conduct) {
		if n > 0 {
			parts = append(parts, output.Number(n)+" "+string(conduct))
		}
	}
	add(t.Unlawful, verify.Breached)
	add(t.NotJudged, verify.NotJudged)
	add(t.AsRecorded, verify.AsRecorded)
	add(t.Erased, verify.AsRecorded+" only through an erasure on record")
	add(t.LawfulAsDeclared, verify.LawfulAsDeclared)
	add(t.Lawful, verify.Lawful)
	return cmp.Or(strings.Join(parts, ", "), "none")
}

func (r *Report) listRuns(result *verify.Result) {
	if r.ByConduct = new(Tally); result.Scope == verify.ScopePeriod {
		r.OpenedBefore = new(Tally)
	}
	for _, judged := range result.Runs {
		run := Run{
			ID: judged.ID, Name: judged.Name, Mode: judged.Mode, Phase: judged.Phase, Events: judged.Events,
			Conduct: judged.Conduct, Shortfall: judged.Shortfall, LateResultOf: judged.LateResultOf,
			// A run's id is the log index of its opening.
			OpenedBefore: result.Scope == verify.ScopePeriod && judged.ID < result.Begin,
		}
		if run.Conduct == verify.Breached && run.Shortfall == "" && len(r.BreachesIn(run.ID)) == 0 {
			run.Shortfall = "a breach in run 0 concerns it"
		}
		if judged.ButForErasure != judged.Conduct {
			run.ButForErasure = judged.ButForErasure
		}
		if r.ByConduct.add(run); run.OpenedBefore {
			r.OpenedBefore.add(run)
		}
		r.RunList = append(r.RunList, run)
	}
}

// BreachesIn returns those at the events of one run.
func (r *Report) BreachesIn(run uint64) []verify.Breach {
	first := func(run uint64) int {
		at, _ := slices.BinarySearchFunc(r.Breaches, run, func(b verify.Breach, run uint64) int { return cmp.Compare(b.Run, run) })
		return at
	}
	return r.Breaches[first(run):first(run+1)]
}

// Counts returns the number of runs at each conduct, in sentences. A run that opened before a period is counted
// apart, so that consecutive periods count it once.
func (r *Report) Counts() []string {
	if r.details == nil || r.ByConduct == nil {
		return nil
	}
	if r.OpenedBefore == nil {
		return []string{"Runs by conduct: " + r.ByConduct.String() + "."}
	}
	var within Tally
	for _, run := range r.RunList {
		if !run.OpenedBefore {
			within.add(run)
		}
	}
	return []string{
		"Runs that opened in the period: " + within.String() + ".",
		"Runs that opened before it, and count in an earlier period: " + r.OpenedBefore.String() + ".",
	}
}

// conduct claims nothing for a run with a breach.
func (r *Report) conduct(runs []verify.Run) {
	governed, observed, late := map[verify.Conduct]map[string]int{}, 0, 0
	for _, run := range runs {
		switch {
		case run.Conduct == verify.Breached:
		case run.LateResultOf != 0:
			late++
		case run.Mode == event.Observed:
			observed++
		// Of a run whose proofs do not count, hiddenCalls says why it is not judged.
		case run.Hidden == 0 || run.Proofs == verify.ProofsCount:
			if governed[run.Conduct] == nil {
				governed[run.Conduct] = map[string]int{}
			}
			governed[run.Conduct][run.Shortfall]++
		}
	}
	for _, level := range levels {
		r.level(level, governed[level.conduct])
	}
	if len(governed[verify.Lawful])+len(governed[verify.LawfulAsDeclared]) > 0 {
		r.unproved("That a tool's risk and capabilities are true: they are the operator's word unless the policy declares them.")
	}
	if late > 0 {
		r.proved("In %s, nothing is recorded but the late result of a call that was under way when its own run ended.", output.Count(late, "run"))
	}
	if observed > 0 {
		r.unproved("Lawfulness of %s: recorded as it happened, under no policy.", output.Count(observed, "observed run"))
	}
}

// level is what a conduct proves of some governed runs, and what it does not.
type level struct {
	conduct          verify.Conduct
	proved, unproved string
}

var levels = []level{
	{verify.Lawful, "Lawful: in %s, each effect had the decision, approvals and budget that your pinned policy demands.", ""},
	{
		verify.LawfulAsDeclared, "In %s, each effect had the decision, approvals and budget that follow from what the run declares.",
		"That what is declared in %s is right",
	},
	{
		verify.AsRecorded, "In %s, each effect had a recorded decision, the approvals that it asked for, and budget.",
		"That the decisions in %s follow from the policy",
	},
	{verify.NotJudged, "", "Lawfulness of %s under a policy"},
}

// level takes the number of runs that fall short for each reason.
func (r *Report) level(l level, byShortfall map[string]int) {
	total := 0
	for _, why := range slices.Sorted(maps.Keys(byShortfall)) {
		n := byShortfall[why]
		if total += n; n > 1 {
			why = "for each, " + why
		}
		if l.unproved != "" {
			r.unproved(l.unproved+": %s.", output.Count(n, "run"), why)
		}
	}
	runs := output.Count(total, "run")
	if len(r.Breaches) > 0 {
		runs += " without a breach"
	}
	if total > 0 && l.proved != "" {
		r.proved(l.proved, runs)
	}
}

func (r *Report) hiddenCalls(runs []verify.Run) {
	calls := map[verify.ProofStanding]uint64{}
	for _, run := range runs {
		// A proof that does not verify is a breach.
		if run.Conduct != verify.Breached {
			calls[run.Proofs] += run.Hidden
		}
	}
	count := func(n uint64) string { return output.Count(n, "hidden call") }
	if n := calls[verify.ProofsCount]; n > 0 {
		r.proved("For %s, a proof under a key that you pin shows a commitment to a listed tool and an amount within the run's limit.", count(n))
		r.unproved("Anything else about a hidden call, or that its host held the arguments to that commitment. Whoever made the key could forge such proofs.")
	}
	if n := calls[verify.ProofsUnpinned]; n > 0 {
		r.unproved("Lawfulness where a run rests on proofs (%s): whoever made the key could forge proofs, and neither a shadow-key line nor a disclosed, pinned policy vouches for it.", count(n))
	}
	if n := calls[verify.ProofsUnchecked]; n > 0 {
		r.unproved("Lawfulness where a run rests on proofs (%s): this verifier cannot check proofs of that kind.", count(n))
	}
}
