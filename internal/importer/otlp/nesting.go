package otlp

import (
	"cmp"
	"slices"
	"strings"
	"unique"

	"github.com/docket-ledger/docket/event"
	"github.com/docket-ledger/docket/internal/rawjson"
)

// tokens are a model's, in and out.
type tokens [2]uint64

func (a tokens) plus(b tokens) tokens {
	const most = 1 << 62
	return tokens{min(a[0]+b[0], most), min(a[1]+b[1], most)}
}

func (a tokens) minus(b tokens) tokens { return tokens{a[0] - min(a[0], b[0]), a[1] - min(a[1], b[1])} }
func (a tokens) some() bool            { return a != tokens{} }

// claim is what a span says of a call, or of an agent's work.
type claim struct {
	start int64
	// name is the tool's or the model's.
	name unique.Handle[string]
	// call stands for the id of the call or of the response, and arguments for the tool's. Each is 0 if unknown.
	call, arguments uint64
	tokens          tokens
	role            role
	failed          bool
}

// report is a span with a claim.
type report struct {
	claim
	// number is its place in the order in which the reports came.
	number                    int
	parent                    uint64
	end                       int64
	mcp, serves, isCumulative bool
	// recorded says that the ledger has the span, counted that it has it as a call, and countedFailed as one that failed.
	recorded, counted, countedFailed bool
	// share is what a span that is still to be recorded counts of the trace's tokens.
	share tokens
}

func reportOf(s *Span) *report {
	r := &report{parent: s.layout.parent(), end: s.end.UnixMicro(), claim: claim{start: s.start.UnixMicro(), role: s.role}}
	name, id := s.text(model), s.text(responseID)
	if s.role == toolRole {
		call := s.call()
		name, id, r.failed, r.mcp, r.serves = call.Tool, call.ID, s.failed(), s.isMCP(), s.serves()
		if call.Arguments.Exists() {
			r.arguments = shortDigest(unquoted(call.Arguments).Digest())
		}
	} else {
		usage := s.usage()
		r.tokens, r.isCumulative = tokens{usage.InputTokens, usage.OutputTokens}, s.isCumulative()
	}
	if r.name = unique.Make(name[max(len(name)-event.MaxNameSize, 0):]); id != "" {
		r.call = shortDigest(rawjson.DigestBytes([]byte(id)))
	}
	return r
}

func differ(a, b uint64) bool { return a != 0 && b != 0 && a != b }

// sameToolCall reports whether a tool's span directly within another's is a second report of one call.
func sameToolCall(outer, inner *report) bool {
	if outer.name != inner.name {
		// Agents put the name of an MCP server before that of its tool.
		prefix, ends := strings.CutSuffix(outer.name.Value(), inner.name.Value())
		isPrefixed := ends && strings.TrimRight(prefix, "_-./:") != prefix && !differ(outer.arguments, inner.arguments)
		return inner.mcp && (isPrefixed || outer.call != 0 && outer.call == inner.call)
	}
	switch {
	case outer.call != 0 && outer.call == inner.call, inner.mcp && !outer.serves:
		return true
	case outer.arguments != 0 && inner.arguments != 0:
		return outer.arguments == inner.arguments
	}
	return !differ(outer.call, inner.call)
}

// sameModelCall reports whether a model's span within another's is a part of that call, and not one of its own.
// Two instrumentors may disagree on the id, the model or the tokens of one call, so it takes more than one difference.
func sameModelCall(outer, inner *report) bool {
	a, b := outer.name.Value(), inner.name.Value()
	isOther := differ(outer.call, inner.call) || !strings.Contains(a, b) && !strings.Contains(b, a)
	return !isOther || !differ(outer.tokens[1], inner.tokens[1])
}

// node is a report's place among the others, as far as the trace has come.
type node struct {
	*report
	// up is the nearest report around it.
	up *node
	// missing is the id of the ancestor that has not come, or 0 if all have, up to the root.
	missing uint64
	// taken says that another report of its role is known to be within it.
	taken, visited, placed bool

	// within sums the tokens of the calls that it may report too, and apart those of others, such as a tool's own.
	within, apart tokens
	// inner is the innermost span of a model that reports the same call.
	inner *node
	// repeat is the span of a tool, directly within it, that reports the same call.
	repeat *node
	// due is its share of the trace's tokens, and isCall says that it stands for a call of a model.
	due    tokens
	isCall bool
	// prepaid says that a span around it is on record with tokens, which may include its own.
	prepaid bool
}

// nest returns a node for each report, each after the one around it, and otherwise by their start.
func (t *Tally) nest() []*node {
	slices.SortStableFunc(t.reports, func(a, b *report) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(b.end, a.end)) })
	nodes, of := make([]node, len(t.reports)), make(map[*report]*node, len(t.reports))
	for i, r := range t.reports {
		nodes[i].report, of[r] = r, &nodes[i]
	}
	known := map[uint64]ancestry{}
	for i := range nodes {
		n := &nodes[i]
		above := t.ancestryOf(n.parent, known)
		if n.up, n.missing = of[above.nearest], above.missing; n.up != nil && n.up.role == n.role {
			n.up.taken = true
		}
	}
	adopt(nodes)
	order := make([]*node, 0, len(nodes))
	for i := range nodes {
		from := len(order)
		for n := &nodes[i]; n != nil && !n.visited; n = n.up {
			n.visited, order = true, append(order, n)
		}
		slices.Reverse(order[from:])
		for _, n := range order[from:] {
			// This cuts a circle of parents.
			if n.up != nil && !n.up.placed {
				n.up = nil
			}
			n.placed = true
		}
	}
	return order
}

// ancestry is what lies at and above a span.
type ancestry struct {
	nearest *report
	missing uint64
}

func (t *Tally) ancestryOf(id uint64, known map[uint64]ancestry) (found ancestry) {
	var path []uint64
	for id != 0 {
		if above, ok := known[id]; ok {
			found = above
			break
		}
		span, ok := t.spans[id]
		if !ok {
			found.missing = id
			break
		}
		known[id] = ancestry{} // a circle ends here
		path, id = append(path, id), span.parent
	}
	for _, id := range slices.Backward(path) {
		found.nearest = cmp.Or(t.spans[id].report, found.nearest)
		known[id] = found
	}
	return found
}

// maxAdopters bounds the spans that are tried for one whose ancestors are missing.
const maxAdopters = 64

// adopt places a report whose ancestors have not come within one that lasts through it, and may report the same.
// If the ancestors come and show otherwise, the rest can still be counted. What was counted twice could not be taken back.
func adopt(byStart []node) {
	var open []*node
	for i := range byStart {
		n := &byStart[i]
		for len(open) > 0 && open[len(open)-1].end < n.start {
			open = open[:len(open)-1]
		}
		for j := len(open) - 1; n.up == nil && n.missing != 0 && j >= max(len(open)-maxAdopters, 0); j-- {
			// With the same ancestor missing, the other is not above that one.
			if outer := open[j]; outer.missing != n.missing && outer.end >= n.end && mayRepeat(outer, n.report) {
				n.up, outer.taken = outer, true
			}
		}
		if n.end > n.start && (n.role == toolRole || n.tokens.some()) {
			open = append(open, n)
		}
	}
}

func mayRepeat(outer *node, inner *report) bool {
	switch outer.role {
	case toolRole:
		isCalled := inner.mcp && inner.serves && !outer.serves || inner.call != 0 && inner.call == outer.call
		return inner.role == toolRole && isCalled && !outer.taken && !differ(outer.arguments, inner.arguments) && sameToolCall(outer.report, inner)
	case modelRole:
		return inner.role == modelRole && !outer.taken && inner.tokens == outer.tokens && !differ(outer.call, inner.call)
	default:
		return inner.role != toolRole && !inner.tokens.minus(outer.tokens).some()
	}
}

// shareTokens gives each call of a model to its innermost span, and to an agent's span what no span within it has.
func shareTokens(order []*node) {
	for _, n := range slices.Backward(order) {
		rest := n.tokens.minus(n.within)
		if n.role == agentRole && n.within.some() {
			// It may also sum up the agents that its tools have called.
			if rest = rest.minus(n.apart); n.isCumulative {
				rest = tokens{}
			}
		}
		if n.role == modelRole && n.inner == nil {
			n.inner, n.isCall = n, true
		}
		if n.role == modelRole {
			n.inner.due = n.inner.due.plus(rest)
		} else {
			n.due, n.isCall = rest, rest.some()
		}
		up, total := n.up, n.within.plus(rest)
		if up == nil {
			continue
		}
		if n.role == toolRole || up.role == modelRole && n.role == modelRole && !sameModelCall(up.report, n.report) {
			up.apart = up.apart.plus(total).plus(n.apart)
		} else {
			up.within, up.apart, up.inner = up.within.plus(total), up.apart.plus(n.apart), cmp.Or(up.inner, n.inner)
		}
	}
}

// toolCalls returns the spans of each call of a tool, the outermost first.
func toolCalls(order []*node) (calls [][]*node) {
	// Of the spans within another, the first to come repeats it. Further ones are new attempts.
	for _, n := range order {
		up := n.up
		if n.role == toolRole && up != nil && up.role == toolRole && sameToolCall(up.report, n.report) {
			if up.repeat == nil || n.number < up.repeat.number {
				up.repeat = n
			}
		}
	}
	for _, n := range order {
		if n.role == toolRole && (n.up == nil || n.up.repeat != n) {
			var spans []*node
			for ; n != nil; n = n.repeat {
				spans = append(spans, n)
			}
			calls = append(calls, spans)
		}
	}
	return calls
}
