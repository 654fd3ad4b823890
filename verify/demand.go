package verify

import "fmt"

// unmetf notes a demand that authentic evidence does not meet.
func (v *verifier) unmetf(format string, args ...any) {
	v.result.Unmet = append(v.result.Unmet, fmt.Sprintf(format, args...))
}

func (v *verifier) checkDemands() {
	demands, result := v.options, &v.result
	if result.Kind != KindCapsule && (demands.RequireAll || demands.RequireSealed || demands.RequireConduct != "") {
		v.unmetf("a %s proves no whole run, and whole runs were required", result.Kind)
	} else if demands.RequireAll && result.Scope != ScopeAll {
		v.unmetf("the capsule does not cover the whole log, so runs may be missing")
	}
	if result.Kind != KindReceipt && demands.Entry != nil {
		v.unmetf("a %s does not prove the entry that was given; that takes a tlog-proof file", result.Kind)
	}
	if result.Custody.rank() < demands.RequireKey.rank() {
		v.unmetf("the custody of the log key is %s, and %s was required", result.Custody, demands.RequireKey)
	}
	if open, more := firstOf(result.Runs, func(run *Run) bool { return demands.RequireSealed && !run.Sealed }); open != nil {
		v.unmetf("run %d has not ended by this checkpoint%s", open.ID, more)
	}
	v.checkConduct()
}

func (v *verifier) checkConduct() {
	least, demand := v.options.RequireConduct, string(v.options.RequireConduct)+" was required"
	if least == "" {
		if len(v.trust.policies) == 0 {
			return
		}
		least, demand = Lawful, "a pinned policy demands lawful unless --require-conduct asks for less"
	}
	short, more := firstOf(v.result.Runs, func(run *Run) bool { return run.Conduct != Breached && run.ButForErasure.rank() < least.rank() })
	if short != nil {
		v.unmetf("the conduct of run %d is %s, and %s: %s%s", short.ID, short.Conduct, demand, short.Shortfall, more)
	}
	erased, more := firstOf(v.result.Runs, func(run *Run) bool {
		return run.Conduct.rank() < least.rank() && run.ButForErasure.rank() >= least.rank()
	})
	if erased != nil && !v.options.AllowErased {
		v.unmetf("the conduct of run %d is %s, and %s: it falls short only through an erasure on record, which --allow-erased accepts%s",
			erased.ID, erased.Conduct, demand, more)
	}
}

// firstOf returns the first run that matches, and words for how many others do.
func firstOf(runs []Run, matches func(*Run) bool) (first *Run, more string) {
	others := 0
	for i := range runs {
		switch {
		case !matches(&runs[i]):
		case first == nil:
			first = &runs[i]
		default:
			others++
		}
	}
	return first, andMore(others, "run falls short", "runs fall short")
}

func andMore(n int, one, many string) string {
	switch n {
	case 0:
		return ""
	case 1:
		return " (and 1 more " + one + ")"
	}
	return fmt.Sprintf(" (and %d more %s)", n, many)
}

// verdict ranks all that was found. A proved breach outranks every demand, so that asking for more never hides one.
func (v *verifier) verdict() (*Result, error) {
	result := &v.result
	if v.worst != nil || !v.provesBreach {
		v.add(v.unpinned.err())
		if result.Compact && !v.options.AllowCompact {
			v.addf(Incomplete, "the capsule is compact, so it cannot exclude a second version of its runs; --allow-compact accepts that")
		}
	}
	if v.worst != nil {
		return nil, v.worst
	}
	if v.unpinned.worst != nil {
		v.unmetf("%s", v.unpinned.worst.Reason)
	}
	switch {
	case v.provesBreach:
		first := result.Breaches[0]
		reason := fmt.Sprintf("run %d, event %d: %s%s", first.Run, first.Seq, first.Reason, andMore(len(result.Breaches)-1, "breach", "breaches"))
		return nil, &Failure{Verdict: Unlawful, Reason: reason, Result: result}
	case len(result.Unmet) > 0:
		return nil, &Failure{Verdict: Incomplete, Reason: result.Unmet[0], Result: result}
	}
	return result, nil
}
